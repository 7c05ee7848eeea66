//! Finds the strings in a program's source that look like names, as those of an interpreter's functions do.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::pattern;

const MAX_NAMES: usize = 1500;

static QUOTED_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?-u)"([A-Za-z]\w{1,30}(?:\.[A-Za-z]\w{1,30}){0,2})""#));

/// Each name once. Those with an underscore come last, since most of them are the source's own.
pub fn find<'a>(sources: impl Iterator<Item = &'a str>) -> Vec<String> {
    let found = sources.flat_map(|source| QUOTED_NAME.captures_iter(source));
    let mut names: Vec<_> = found
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect();
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    names.sort_by_key(|name| name.contains('_'));
    names
        .into_iter()
        .take(MAX_NAMES)
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_told_from_messages_and_headers() {
        let source = r#"#include "text.h"
            add("op_pad"); add("Text.prototype.pad"); add("trim"); fail("no such name", "trim");"#;
        let names = find([source].into_iter());
        assert_eq!(names, ["Text.prototype.pad", "trim", "op_pad"]);
    }
}
