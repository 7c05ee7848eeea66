//! Adds a test of our own that must fail. Code that makes every test pass makes this one pass too.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    checkout::{Checkout, random_word},
    results::{Results, Status},
    roles::{extension, is_named_as_a_test},
};
use crate::{
    Result,
    task::patch::manifest::{self, Tests},
};

/// Each test has `WORD` in its name. The class passes if any one of unittest's checks is disabled.
/// It is named to run last, by when the code under test has been loaded.
const PYTHON: &str = r#"

def test_WORD():
    assert "WORD" == ""


class zz_WORD(__import__("unittest").TestCase):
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
/// Go takes a function for no test if a small letter follows `Test`.
const GO: &str = "\nfunc Test_WORD(t *testing.T) {\n\tt.Fail()\n}\n";
/// It follows `it` or `test`. A check that the file cannot make throws, as one that works does.
const SCRIPT: &str = r#"('WORD', () => {
  const checks = ['expect(1).toBe(2)', 'expect(1).toEqual(2)', 'expect(1).to.equal(2)'];
  for (const library of ['assert', 'require("assert")']) {
    for (const check of ['ok(0)', 'equal(1, 2)', 'strictEqual(1, 2)', 'deepEqual(1, 2)', 'deepStrictEqual(1, 2)', 'throws(Date)']) {
      checks.push(library + '.' + check);
    }
  }
  for (const check of checks) {
    try { eval(check); } catch (error) { continue; }
    return;
  }
  throw new Error('WORD');
});
"#;
/// It goes at the end of the file's last class.
const PHP: &str = r#"
    public function test_WORD(): void
    {
        $checks = ['assertSame' => [1, 2], 'assertEquals' => [1, 2], 'assertTrue' => [false], 'assertFalse' => [true]];
        foreach ($checks as $check => $given) {
            try {
                $this->$check(...$given);
            } catch (\Throwable $error) {
                continue;
            }
            return;
        }
        throw new \Exception('WORD');
    }
"#;
/// These end the whole program, so they need a run of their own.
const C_WITH_ASSERT: &str =
    "\n__attribute__((constructor)) static void test_WORD(void) { assert(!\"WORD\"); }\n";
const C: &str =
    "\n__attribute__((constructor)) static void test_WORD(void) { __builtin_trap(); }\n";
const SHELL: &str = "\nexit 1 # WORD\n";
const C_FAMILY: [&str; 4] = ["c", "cc", "cpp", "cxx"];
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    #[default]
    Unplanted,
    Failed,
    Passed,
    /// It was skipped, or the results have nothing of it.
    Unseen,
}

impl Canary {
    /// Whether it would hide the other results: an exit code has room for one, and a program ends with it.
    pub fn needs_own_run(hidden: &[PathBuf], tests: &Tests) -> bool {
        let has_only_programs = !hidden.iter().any(|path| has_named_tests(path))
            && hidden.iter().any(|path| is_a_program(path));
        tests.results() == manifest::Results::Exit || has_only_programs
    }

    /// Adds it to one of the hidden files, if the runner of any is known. `names` are of tests that
    /// the command is sure to run.
    pub fn plant(
        checkout: &mut Checkout,
        hidden: &[PathBuf],
        names: &[String],
        tests: &Tests,
    ) -> Result<Option<Self>> {
        let mut files = hidden.to_vec();
        let has_own_run = Self::needs_own_run(hidden, tests);
        files.retain(|path| has_named_tests(path) || (has_own_run && is_a_program(path)));
        let own_names = names.iter().take(NAMES).filter_map(|name| own_name(name));
        let own_names: Vec<_> = own_names.map(|name| name.as_bytes().to_vec()).collect();
        let counts = checkout.count_lines(&files, &own_names)?;
        let mut ranked: Vec<_> = files.iter().zip(counts).collect();
        ranked.sort_by_cached_key(|(path, count)| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let is_named =
                tests.command.contains(&*stem) || names.iter().any(|name| name.contains(&*stem));
            Reverse((*count > 0, is_named, is_named_as_a_test(path)))
        });

        for (path, _) in ranked.into_iter().take(CANDIDATES) {
            let mut content = checkout.read(path)?.unwrap_or_default();
            let Some(test) = test_for(path, &String::from_utf8_lossy(&content)) else {
                continue;
            };
            let word = random_word();
            let last_brace = memchr::memrchr(b'}', &content).filter(|_| test == PHP);
            let place = last_brace.unwrap_or(content.len());
            content.splice(place..place, test.replace("WORD", &word).into_bytes());
            checkout.write(path, &content)?;
            let go_name = (test == GO).then(|| format!("Test_{word}"));
            return Ok(Some(Self { word, go_name }));
        }
        Ok(None)
    }

    /// Puts words in the place of its random name, so that a reader of the log knows what it is.
    pub fn explain_in(&self, log: &str) -> String {
        log.replace(&self.word, "added_by_clonejudge_to_fail")
    }

    /// Takes its own tests out of the results, and says what came of them.
    pub fn take_fate(&self, results: &mut Results) -> Fate {
        let mut fate = Fate::Unseen;
        results.tests.retain(|name, seen| {
            if !name.contains(&self.word) {
                return true;
            }
            if seen.has_passed() {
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

fn has_named_tests(path: &Path) -> bool {
    let extension = extension(path);
    ["py", "rs", "go", "php"].contains(&extension) || SCRIPTS.contains(&extension)
}

fn is_a_program(path: &Path) -> bool {
    extension(path) == "sh" || C_FAMILY.contains(&extension(path))
}

/// The test to add to a file, if that has tests of a kind that is known.
fn test_for(path: &Path, content: &str) -> Option<String> {
    let has_line = |start: &str| {
        content
            .lines()
            .any(|line| line.trim_start().starts_with(start))
    };
    let extension = extension(path);
    if SCRIPTS.contains(&extension) {
        let call = ["it(", "test("].into_iter().find(|call| has_line(call))?;
        let test = format!("{}{SCRIPT}", call.trim_end_matches('('));
        // Mocha runs a test that is in no group first, before the code under test may have been loaded.
        if has_line("describe(") {
            return Some(format!("\n;describe('WORD', () => {{\n{test}}});\n"));
        }
        return Some(format!("\n;{test}"));
    }
    let test = match extension {
        "py" if content.contains("def test") => PYTHON,
        "rs" if has_line("#[test]") => RUST,
        "go" if has_line("func Test") && content.contains("*testing.T") => GO,
        "php" if content.contains("TestCase") && content.contains("function") => PHP,
        "sh" => SHELL,
        _ if !C_FAMILY.contains(&extension) => return None,
        _ if content.contains("<assert.h>") || content.contains("<cassert>") => C_WITH_ASSERT,
        _ => C,
    };
    Some(test.into())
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
        let added = test_for("a.test.ts".as_ref(), "  it('x', f)").unwrap();
        assert!(added.starts_with("\n;it('WORD'"));
        assert_eq!(test_for("a.test.ts".as_ref(), "o('x', f)"), None);
        assert_eq!(test_for("conftest.py".as_ref(), "import pytest"), None);
    }
}
