//! Shows modes, times and hard links in words.

use chrono::DateTime;

use crate::{Attributes, FilePath, Metadata, Octal, Time};

/// Each aspect of a file that is not as it was given.
pub fn describe(path: &FilePath, metadata: &Metadata) -> String {
    let mut parts = Vec::new();
    if let Some(mode) = metadata.mode {
        parts.push(format!("mode {}", Octal(mode)));
    }
    match metadata.modified {
        Some(Time::Now) => parts.push("modified during the run".into()),
        Some(Time::At(seconds)) => {
            let date = DateTime::from_timestamp(seconds, 0);
            let date = date.map_or_else(|| format!("@{seconds}"), |date| date.to_string());
            parts.push(format!("modified {date}"));
        }
        None => {}
    }
    match &metadata.same_as {
        Some(first) if first == path => parts.push("no longer a hard link".into()),
        Some(first) => parts.push(format!("a hard link to {first}")),
        None => {}
    }
    parts.join(", ")
}

pub fn describe_given(path: &FilePath, given: Attributes) -> String {
    let metadata = Metadata {
        mode: given.mode,
        modified: given.modified.map(Time::At),
        same_as: None,
    };
    describe(path, &metadata)
}

/// A line for each side, with only the aspects in which it differs from the other.
pub fn diff(path: &FilePath, old: &Metadata, new: &Metadata) -> String {
    let side = |own: &Metadata, other: &Metadata| {
        let distinct = Metadata {
            mode: own.mode.filter(|_| own.mode != other.mode),
            modified: own.modified.filter(|_| own.modified != other.modified),
            same_as: own.same_as.clone().filter(|_| own.same_as != other.same_as),
        };
        let mut words = vec![describe(path, &distinct)];
        let absences = [
            (
                own.mode.is_none() && other.mode.is_some(),
                "its mode as given",
            ),
            (
                own.modified.is_none() && other.modified.is_some(),
                "its time as given",
            ),
            (
                own.same_as.is_none() && other.same_as.is_some(),
                "no change in hard links",
            ),
        ];
        for (is_absent, meaning) in absences {
            if is_absent {
                words.push(meaning.into());
            }
        }
        words.retain(|part| !part.is_empty());
        words.join(", ")
    };
    format!("-{}\n+{}\n", side(old, new), side(new, old))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_has_only_what_differs() {
        let old = Metadata {
            mode: Some(0o600),
            ..Metadata::default()
        };
        let new = Metadata {
            modified: Some(Time::At(0)),
            ..old.clone()
        };
        assert_eq!(
            diff(&FilePath::parse("key").unwrap(), &old, &new),
            "-its time as given\n+modified 1970-01-01 00:00:00 UTC\n"
        );
    }
}
