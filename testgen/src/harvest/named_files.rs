//! Finds the files that docs say a program reads without being told to, such as `~/.toolrc`.

use std::sync::LazyLock;

use regex::Regex;

use super::matches;
use crate::{FilePath, patterns::pattern};

const MAX_MENTIONS: usize = 64;
const MAX_OF_PROGRAM: usize = 8;

static IN_HOME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:~|\$\{?HOME\}?)/(\.[\w./-]*\w)(?:[^\w/]|$)"));
static IN_CONFIG_HOME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{?XDG_CONFIG_HOME\}?/(\w[\w./-]*\w)(?:[^\w/]|$)"));
static DOT_FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[\s`'"‘“(])(\.[a-z][\w.-]+\w)(?:[^\w/]|$)"#));
/// A repository is a folder, and the other paths are where a program is installed.
static NOT_READ: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\.git$|/(?:bin|share|man)/|complet"));

/// The hidden files that `text` names, in the home folder and in the working folder.
pub fn in_text(text: &str) -> Vec<FilePath> {
    let places = [
        (&IN_HOME, true, ""),
        (&IN_CONFIG_HOME, true, ".config/"),
        (&DOT_FILE, false, ""),
    ];
    let mut files = Vec::new();
    for (sign, in_home, folder) in places {
        for name in matches(sign, text, MAX_MENTIONS) {
            if !NOT_READ.is_match(&name)
                && let Ok(path) = FilePath::new(in_home, format!("{folder}{name}"))
                && !files.contains(&path)
            {
                files.push(path);
            }
        }
    }
    files
}

/// The files in `docs` that are the program's own, to judge by their names. Docs also name files of the user's shell.
pub fn of_program(docs: &str, program_names: &[String]) -> Vec<FilePath> {
    let is_own = |path: &FilePath| {
        let key = path.key();
        key.ends_with("config") || program_names.iter().any(|name| key.contains(name))
    };
    let own = in_text(docs).into_iter().filter(is_own);
    own.take(MAX_OF_PROGRAM).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_s_files_are_told_from_the_shell_s_and_from_its_installation() {
        let docs = "Copy it to ~/.local/bin/tool and edit ~/.bashrc. It reads $HOME/.toolrc, \
                    ${XDG_CONFIG_HOME}/tool/main.toml and `.editorconfig`, and keeps ~/.tool/ tidy.";
        let found = of_program(docs, &["tool".into()]);
        assert_eq!(
            Vec::from_iter(found.iter().map(FilePath::key)),
            ["~/.toolrc", "~/.config/tool/main.toml", ".editorconfig"]
        );
    }
}
