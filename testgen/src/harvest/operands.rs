//! Finds a command's operands in its usage line.

use std::sync::LazyLock;

use regex::Regex;

use super::{Flag, Kind};
use crate::patterns::pattern;

const MAX_OPERANDS: usize = 4;

static USAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\busage:?\s+\S+(.*)"));
/// An option with its placeholder, in brackets or not.
static OPTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[\s*-[^\]]*\]+|\s-\S+(?: <[^>]*>| [A-Z]+\b)?"));
static OPERAND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\[<{]+([^\]>}]+)|\b([A-Z][A-Z_0-9]+)\b"));
static NO_OPERAND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)option|opts|flag|switch|command"));

/// The operands in the first usage line of `help`. Each is described as an option with no spelling.
pub fn find(help: &str) -> Vec<Flag> {
    let Some(usage) = USAGE.captures(help) else {
        return Vec::new();
    };
    let line = OPTION.replace_all(&usage[1], " ");
    let names = OPERAND
        .captures_iter(&line)
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    let names = names.filter(|name| !NO_OPERAND.is_match(name));
    names.take(MAX_OPERANDS).map(operand).collect()
}

fn operand(name: &str) -> Flag {
    let mut values = Vec::new();
    if name.contains(['|', ',']) {
        for word in name.split(['|', ',']).map(str::trim) {
            if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
                values.push(word.into());
            }
        }
    }
    Flag {
        kind: Kind::of_placeholder(name),
        values,
        ..Flag::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_come_in_order_with_their_kinds_and_choices() {
        let found = find(
            "A tool\nUsage:\n  tool [OPTIONS] [-w width] --out <FILE> {up|down} COUNT [<file>...]\n  more <DIR>",
        );
        let kinds: Vec<_> = found.iter().map(|operand| operand.kind).collect();
        assert_eq!(kinds, [Kind::Unknown, Kind::Number, Kind::File]);
        assert_eq!(found[0].values, ["up", "down"]);
    }
}
