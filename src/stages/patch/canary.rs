//! Adds a test of our own that must fail. Code that makes every test pass makes this one pass too.

use std::{
    cmp::Reverse,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    checkout::{Checkout, random_word},
    protection::is_named_as_a_test,
    results::{Results, Status},
};
use crate::Result;

/// Each test has `WORD` in its name. The class passes if any one of unittest's checks is disabled.
const PYTHON: &str = r#"

def test_WORD():
    assert "WORD" == ""


class TestWORD(__import__("unittest").TestCase):
    def test_WORD(self):
        for check, given in [
            (self.assertEqual, (1, 2)),
            (self.assertNotEqual, (1, 1)),
            (self.assertTrue, (0,)),
            (self.assertFalse, (1,)),
            (self.assertIs, (1, None)),
            (self.assertIn, (1, [])),
            (self.assertRaises, (KeyError, int)),
        ]:
            try:
                check(*given)
            except AssertionError:
                continue
            return
        raise AssertionError("WORD")
"#;
const RUST: &str = "\n#[test]\nfn test_WORD() {\n    assert_eq!(\"WORD\", \"\");\n}\n";
const GO: &str = "\nfunc TestWORD(t *testing.T) {\n\tt.Fail()\n}\n";
const SCRIPT_WITH_IT: &str = "\n;it('WORD', () => { throw new Error('WORD'); });\n";
const SCRIPT_WITH_TEST: &str = "\n;test('WORD', () => { throw new Error('WORD'); });\n";
const SCRIPTS: [&str; 6] = ["js", "jsx", "mjs", "cjs", "ts", "tsx"];
/// How many hidden files are looked at for a place.
const CANDIDATES: usize = 5;
/// How many names of tests are looked for in the hidden files.
const NAMES: usize = 20;

pub struct Canary {
    word: String,
    /// The name to add to a command that chooses Go's tests by their names.
    pub go_name: Option<String>,
}

/// What came of the test that must fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Unplanted,
    Failed,
    Passed,
    /// It was skipped, or the results have nothing of it.
    Unseen,
}

impl Canary {
    /// Adds it to one of the hidden files, if the runner of any is known. `names` are of tests that
    /// `command` is sure to run.
    pub fn plant(
        checkout: &mut Checkout,
        hidden: &[PathBuf],
        names: &[String],
        command: &str,
    ) -> Result<Option<Self>> {
        let mut files = hidden.to_vec();
        files.retain(|path| is_in_a_known_language(path));
        let own_names = names.iter().take(NAMES).filter_map(|name| own_name(name));
        let own_names: Vec<_> = own_names.map(|name| name.as_bytes().to_vec()).collect();
        let counts = checkout.count_lines(&files, &own_names)?;
        let mut ranked: Vec<_> = files.iter().zip(counts).collect();
        ranked.sort_by_cached_key(|(path, count)| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let is_named =
                command.contains(&*stem) || names.iter().any(|name| name.contains(&*stem));
            Reverse((*count > 0, is_named, is_named_as_a_test(path)))
        });

        for (path, _) in ranked.into_iter().take(CANDIDATES) {
            let content = checkout.read(path)?.unwrap_or_default();
            let Some(test) = test_for(path, &String::from_utf8_lossy(&content)) else {
                continue;
            };
            let word = random_word();
            let append = [b"append", path.as_os_str().as_bytes()];
            checkout.step_fed(&append, test.replace("WORD", &word).as_bytes())?;
            let go_name = (test == GO).then(|| format!("Test{word}"));
            return Ok(Some(Self { word, go_name }));
        }
        Ok(None)
    }

    /// Puts words in the place of its random name, so that a reader of the log knows what it is.
    pub fn explain_in(&self, log: &str) -> String {
        log.replace(&self.word, "_added_by_clonejudge_to_fail")
    }

    /// Takes its own tests out of the results, and says what came of them.
    pub fn take_fate(&self, results: &mut Results) -> Fate {
        let mut fate = Fate::Unseen;
        results.tests.retain(|name, seen| {
            if !name.contains(&self.word) {
                return true;
            }
            if seen.has_passed {
                fate = Fate::Passed;
            } else if seen.worst == Status::Failed && fate == Fate::Unseen {
                fate = Fate::Failed;
            }
            false
        });
        results.retried.retain(|name| !name.contains(&self.word));
        fate
    }
}

/// The part of a test's name that its file is likely to hold, such as the name of its function.
fn own_name(name: &str) -> Option<&str> {
    let address = name.split('[').next()?;
    let last = address.rsplit([':', '.', '|']).next()?;
    Some(last.split('/').next()?.trim()).filter(|part| !part.is_empty())
}

fn is_in_a_known_language(path: &Path) -> bool {
    let extension = extension(path);
    ["py", "rs", "go"].contains(&extension) || SCRIPTS.contains(&extension)
}

fn extension(path: &Path) -> &str {
    let extension = path.extension().and_then(|extension| extension.to_str());
    extension.unwrap_or_default()
}

/// The test to add to a file, if that has tests of a kind that is known.
fn test_for(path: &Path, content: &str) -> Option<&'static str> {
    let has_line = |start| {
        content
            .lines()
            .any(|line| line.trim_start().starts_with(start))
    };
    match extension(path) {
        "py" if content.contains("def test") => Some(PYTHON),
        "rs" if has_line("#[test]") => Some(RUST),
        "go" if has_line("func Test") && content.contains("*testing.T") => Some(GO),
        "py" | "rs" | "go" => None,
        _ if has_line("it(") => Some(SCRIPT_WITH_IT),
        _ if has_line("test(") => Some(SCRIPT_WITH_TEST),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_s_own_name_has_no_file_class_or_parameters() {
        for name in [
            "t/a.py::Class::own[x.y]",
            "t.a.own",
            "own/subtest",
            "t/a.js | own",
        ] {
            assert_eq!(own_name(name), Some("own"), "{name}");
        }
    }

    #[test]
    fn a_file_gets_a_test_only_in_the_style_of_its_own() {
        assert_eq!(
            test_for("a.test.ts".as_ref(), "  it('x', f)"),
            Some(SCRIPT_WITH_IT)
        );
        assert_eq!(test_for("a.test.ts".as_ref(), "o('x', f)"), None);
        assert_eq!(test_for("conftest.py".as_ref(), "import pytest"), None);
    }
}
