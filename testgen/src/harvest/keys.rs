//! Finds the keys that docs name, and the commands that are typed at a prompt.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use crate::{patterns::pattern, scene::Key};

const MAX_KEYS: usize = 300;

/// What stands ahead of the description in a line of a list or table.
static HEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:[|*+-] +)?(\S.{0,60}?)(?: {2,}|\t| \| |: | - |$)"));
/// A key that prose tells the reader to press.
static PRESSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:press|pressing|hit|type) +(\S+)|<kbd>(.+?)</kbd>"));
/// What stands between several keys that do the same.
static BETWEEN: LazyLock<Regex> = LazyLock::new(|| pattern(r",? or |, +| / | +|\b/\b"));
/// A key with a modifier. The groups are Control, Shift and the key. If the first two are absent, the modifier is Alt.
static MODIFIED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(?:(\^|(?:ctrl|control|c)[-+])|(?:esc|alt|meta|m)[-+]|(shift[-+]))(.+)$")
});

/// The space in the name of one key, as in `Shift + Up`, `Page Down` and `Left Arrow`.
static INNER_SPACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:(?:ctrl|control|alt|meta|shift) ?\+ ?|page (?:up|down)\b|(?:up|down|left|right) arrow\b)",
    )
});
/// A key that cannot be taken for a word, wherever it stands.
static UNMISTAKABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\^[A-Z\\_]|M-.|F\d\d?|(?i:ctrl|alt)[-+].)$"));
/// A word in lower case, perhaps in quotes. The second group has its placeholders.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^['"`]?([:.]?[a-z][a-z_-]{1,15})((?: +(?:<[^>]+>|\[[^\]]+\]|[A-Z]+))*)['"`]?$"#)
});

/// A word that may be typed at a program's own prompt.
#[derive(Debug, PartialEq, Eq, Hash, Clone)]
pub struct TypedCommand {
    pub word: String,
    pub takes_argument: bool,
}

/// The commands that start the lines of lists and tables.
pub fn commands(text: &str) -> Vec<TypedCommand> {
    let mut commands = Vec::new();
    for head in HEAD.captures_iter(text) {
        for found in head[1]
            .split(", ")
            .filter_map(|part| COMMAND.captures(part))
        {
            commands.push(TypedCommand {
                word: found[1].into(),
                takes_argument: !found[2].is_empty(),
            });
        }
    }
    let mut seen = HashSet::new();
    commands.retain(|command| seen.insert(command.clone()));
    commands.truncate(MAX_KEYS);
    commands
}

/// The keys that start the lines of lists and tables, and then those that prose names.
pub fn find(text: &str) -> Vec<Key> {
    let mut spellings = Vec::new();
    for head in HEAD.captures_iter(text) {
        // A line counts only if every word ahead of its description is a key.
        let head =
            INNER_SPACE.replace_all(&head[1], |name: &regex::Captures| name[0].replace(' ', ""));
        let keys: Option<Vec<_>> = BETWEEN.split(&head).map(spelling).collect();
        spellings.extend(keys.unwrap_or_default());
    }
    for found in PRESSED.captures_iter(text) {
        if let Some(word) = found.get(1).or(found.get(2)) {
            spellings.extend(spelling(word.as_str()));
        }
    }
    let mut seen = HashSet::new();
    spellings.retain(|spelling| seen.insert(spelling.clone()));
    let keys = spellings.into_iter().flat_map(Key::try_from);
    keys.take(MAX_KEYS).collect()
}

/// The keys that a screen names, as in a bar of shortcuts. A screen gives `M-X` for Alt and a small `x`.
pub fn on_screen(text: &str) -> impl Iterator<Item = Key> {
    let named = text.split(|c: char| c.is_whitespace() || "()[]:,".contains(c));
    let named = named.filter(|word| UNMISTAKABLE.is_match(word));
    let spellings = named.filter_map(|word| spelling(&word.to_ascii_lowercase()));
    spellings.flat_map(Key::try_from)
}

/// How a [`Key`] spells the key that a doc calls `word`, if that is a key.
fn spelling(mut word: &str) -> Option<String> {
    if word.len() > 2 {
        word = word.trim_matches(['`', '\'', '"', '<', '>', '[', ']', '.', ',']);
    }
    if word.len() == 1 {
        return Some(word.into());
    }
    if let Some(found) = MODIFIED.captures(word) {
        return with_modifier(&found);
    }
    if is_prompt(word) {
        // A longer word after the sign is a placeholder.
        let typed = if word.len() == 2 { word } else { &word[..1] };
        return Some(typed.into());
    }
    let word = word.to_ascii_lowercase();
    Key::name_of(match word.as_str() {
        "↑" => "up",
        "↓" => "down",
        "←" => "left",
        "→" => "right",
        name => name.trim_end_matches("arrow").trim_end_matches('-'),
    })
}

/// The spelling for a match of [`MODIFIED`].
fn with_modifier(found: &regex::Captures) -> Option<String> {
    let key = spelling(&found[3])?;
    let name = key.strip_prefix('<').and_then(|key| key.strip_suffix('>'));
    let name = name.unwrap_or(&key);
    Some(if found.get(1).is_some() {
        format!("<C-{}>", name.to_ascii_lowercase())
    } else if found.get(2).is_some() {
        format!("<S-{name}>")
    } else {
        format!("<M-{name}>")
    })
}

/// Whether `word` opens a prompt, as `/pattern` and `:q` do.
fn is_prompt(word: &str) -> bool {
    word.strip_prefix(['/', '?', '&', ':'])
        .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_s_name_may_have_spaces() {
        let found = find("SHIFT + UP\n  Page Down, Left Arrow  move");
        let spellings: Vec<_> = found.iter().map(Key::spelling).collect();
        assert_eq!(spellings, ["<S-Up>", "<PageDown>", "<Left>"]);
    }

    #[test]
    fn a_screen_gives_only_the_keys_that_are_no_words() {
        let found = Vec::from_iter(on_screen("^W Where (M-U) F10:Quit a x^2 Up Ctrl+s"));
        let spellings: Vec<_> = found.iter().map(Key::spelling).collect();
        assert_eq!(spellings, ["<C-w>", "<M-u>", "<F10>", "<C-s>"]);
    }

    #[test]
    fn lists_give_commands_and_say_which_take_an_argument() {
        let found = commands(
            "'goto <index>'\n  Moves on.\n:write FILE  saves\nexit, quit  leave\nsome plain prose",
        );
        let found: Vec<_> = found
            .iter()
            .map(|one| (one.word.as_str(), one.takes_argument))
            .collect();
        assert_eq!(
            found,
            [
                ("goto", true),
                (":write", true),
                ("exit", false),
                ("quit", false)
            ]
        );
    }

    #[test]
    fn lists_tables_and_prose_give_keys() {
        let text = "SPACE or ^V or ESC-f\n  j, ↓    move\n| `g` / `Home` | top |\n/pattern\nA line of prose.\n  -x  an option\nPress 'q' to quit";
        let found = find(text);
        let spellings: Vec<_> = found.iter().map(Key::spelling).collect();
        assert_eq!(
            spellings,
            [
                "<Space>", "<C-v>", "<M-f>", "j", "<Down>", "g", "<Home>", "/", "q"
            ]
        );
    }
}
