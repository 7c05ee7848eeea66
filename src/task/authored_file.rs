//! One entry of an authored case's `files`.

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use clonejudge_testgen::{FilePath, Input, Node, Octal};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Value;

use super::authored::Content;

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected text in quotes, or a table with `base64`, `file`, `link`, `hard_link` or `dir`; `mode` and `modified` go with `file` or `dir`; put a name with a dot in quotes"
)]
pub enum File {
    Plain(Content),
    Described {
        file: Content,
        #[serde(default)]
        executable: bool,
        /// Octal digits, such as "600".
        #[schemars(with = "Option<String>")]
        mode: Option<Value>,
        /// A date, or a date and a time. Without an offset it is in UTC.
        #[schemars(with = "Option<String>")]
        modified: Option<Value>,
    },
    Link {
        link: Content,
    },
    HardLink {
        hard_link: String,
    },
    Dir {
        dir: bool,
        /// Octal digits, such as "700".
        #[schemars(with = "Option<String>")]
        mode: Option<Value>,
        /// A date, or a date and a time. Without an offset it is in UTC.
        #[schemars(with = "Option<String>")]
        modified: Option<Value>,
    },
}

impl File {
    /// Adds the file to `input`. `key` is its key in its table.
    pub fn add_to(self, input: &mut Input, key: &str) -> Result<(), String> {
        let (node, mode, modified) = match self {
            Self::Plain(content) => (Node::file(content.into_bytes()?), None, None),
            Self::Described {
                executable: true,
                mode: Some(_),
                ..
            } => {
                return Err(format!("`{key}` has a `mode`, so it needs no `executable`"));
            }
            Self::Described {
                file,
                executable,
                mode,
                modified,
            } => {
                let content = file.into_bytes()?;
                (
                    Node::File {
                        content,
                        executable,
                    },
                    mode,
                    modified,
                )
            }
            Self::Link { link } => (Node::Link(link.into_bytes()?), None, None),
            Self::HardLink { hard_link } => (Node::HardLink(path(&hard_link)?), None, None),
            Self::Dir {
                dir: true,
                mode,
                modified,
            } => (Node::Dir, mode, modified),
            Self::Dir { dir: false, .. } => return Err(format!("`{key}` has `dir = false`")),
        };
        let path = match node {
            Node::Dir => path(key.trim_end_matches('/'))?,
            _ => path(key)?,
        };
        if input.files.insert(path.clone(), node).is_some() {
            return Err(format!("`{key}` is given twice"));
        }
        if let Some(mode) = mode {
            let digits = mode.as_str().unwrap_or_default().to_owned();
            let mode =
                Octal::try_from(digits).map_err(|hint| format!("the mode of `{key}`: {hint}"))?;
            input.set_mode(&path, mode.0);
        }
        if let Some(modified) = modified {
            let hint = || {
                format!("the time of `{key}`: expected whole seconds, as in 2021-03-04T05:06:07Z")
            };
            input.set_time(&path, seconds(&modified).ok_or_else(hint)?);
        }
        Ok(())
    }
}

fn path(key: &str) -> Result<FilePath, String> {
    FilePath::parse(key).map_err(|error| error.to_string())
}

/// The seconds from 1970 of a TOML date, in quotes or not.
fn seconds(value: &Value) -> Option<i64> {
    let date = match value {
        Value::Datetime(date) => *date,
        _ => value.as_str()?.parse().ok()?,
    };
    if date.time.is_some_and(|time| time.nanosecond > 0) {
        return None;
    }
    let text = date.to_string();
    if date.offset.is_some() {
        return Some(DateTime::parse_from_rfc3339(&text).ok()?.timestamp());
    }
    let moment = match date.time {
        Some(_) => text.parse::<NaiveDateTime>().ok()?,
        None => text.parse::<NaiveDate>().ok()?.into(),
    };
    Some(moment.and_utc().timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_each_form_that_toml_has() {
        let read = |text: &str| seconds(&text.parse().unwrap());
        for text in [
            "1970-01-02",
            "'1970-01-02'",
            "1970-01-02 00:00:00",
            "1970-01-02T01:00:00+01:00",
        ] {
            assert_eq!(read(text), Some(86_400), "{text}");
        }
        assert_eq!(
            ["12:00:00", "86400", "'soon'", "1970-01-02 00:00:00.5"].map(read),
            [None; 4]
        );
    }
}
