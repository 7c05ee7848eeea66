//! Puts the hidden tests that lie inside a Rust source file into a patch's version of that file.

use std::{ops::Range, path::Path, sync::LazyLock};

use regex::Regex;
use tree_sitter::Parser;

use super::{
    grammar::marks_tests,
    roles::{self, Role},
};

/// Whether a hidden file is source with tests inside it. To copy it whole would undo the patch, or
/// give the fix away.
pub fn is_source_with_tests(path: &Path, hidden: &[u8]) -> bool {
    may_hold_tests(path) && !Parts::of(hidden).tests.is_empty()
}

pub fn may_hold_tests(path: &Path) -> bool {
    roles::extension(path) == "rs" && roles::of(path) != Role::Test
}

/// The patched file's own code, followed by the hidden file's tests.
pub fn graft(patched: &[u8], hidden: &[u8]) -> Vec<u8> {
    [Parts::of(patched).code, Parts::of(hidden).tests].join(&b'\n')
}

/// A file with other tests in the place of its own, and its code where it was.
pub fn with_tests(source: &[u8], mut tests: &[u8]) -> Vec<u8> {
    let mut whole = source.to_vec();
    for range in test_ranges(source).into_iter().rev() {
        whole.splice(range, std::mem::take(&mut tests).iter().copied());
    }
    whole
}

/// A file's tests, with their own copy of what its code imports from the standard library. Through
/// `use super::*` they would lean on imports that a right patch may not have.
pub fn with_imports(file: &Parts) -> Vec<u8> {
    const GLOB: &str = "use super::*;";
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(#\[.*\n)*use (std|core|alloc)::[^;]*;")
            .expect("the pattern is a constant")
    });
    let code = String::from_utf8_lossy(&file.code);
    let imports = IMPORT.find_iter(&code).map(|import| import.as_str());
    let plain = imports.filter(|import| import.starts_with("use"));
    let imports = Vec::from_iter(plain.map(|import| format!("pub {import}"))).join(" ");
    match str::from_utf8(&file.tests) {
        Ok(tests) if !imports.is_empty() => {
            let module = format!("#[allow(unused)] mod file_imports {{ {imports} }}");
            let own = format!("{GLOB} {module} #[allow(unused)] use self::file_imports::*;");
            tests.replace(GLOB, &own).into()
        }
        _ => file.tests.clone(),
    }
}

/// A file's top-level items that are compiled only for tests, and the rest.
#[derive(Default)]
pub struct Parts {
    pub code: Vec<u8>,
    pub tests: Vec<u8>,
}

impl Parts {
    pub fn of(source: &[u8]) -> Self {
        let mut parts = Self::default();
        let mut code_start = 0;
        for range in test_ranges(source) {
            parts.code.extend(&source[code_start..range.start]);
            code_start = range.end;
            parts.tests.extend(&source[range]);
        }
        parts.code.extend(&source[code_start..]);
        parts
    }
}

/// Where a file has its top-level items that are compiled only for tests.
fn test_ranges(source: &[u8]) -> Vec<Range<usize>> {
    let mut parser = Parser::new();
    let language = tree_sitter_rust::LANGUAGE.into();
    parser
        .set_language(&language)
        .expect("the grammar is built in");
    let tree = parser
        .parse(source, None)
        .expect("nothing cancels the parser");
    let root = tree.root_node();

    let mut ranges = Vec::new();
    // An item's attributes and comments are nodes of their own, ahead of it.
    let mut item_start = 0;
    let mut is_for_tests = false;
    for node in root.children(&mut root.walk()) {
        if node.kind() == "attribute_item" {
            is_for_tests |= marks_tests(&source[node.byte_range()]);
        } else if !node.is_extra() {
            if is_for_tests {
                ranges.push(item_start..node.end_byte());
            }
            item_start = node.end_byte();
            is_for_tests = false;
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patch_keeps_its_code_wherever_that_is_and_loses_its_tests() {
        let patched =
            "fn mine() {}\n#[cfg(test)]\n// why\nmod tests { fn own() {} }\nfn later() {}\n";
        let hidden = "fn real() {}\n#[cfg(test)]\nmod tests { fn hidden() {} }\n";
        assert!(is_source_with_tests(
            "src/lib.rs".as_ref(),
            hidden.as_bytes()
        ));
        assert!(!is_source_with_tests(
            "tests/it.rs".as_ref(),
            hidden.as_bytes()
        ));
        let grafted = String::from_utf8(graft(patched.as_bytes(), hidden.as_bytes())).unwrap();
        let expected =
            "fn mine() {}\nfn later() {}\n\n\n#[cfg(test)]\nmod tests { fn hidden() {} }";
        assert_eq!(grafted, expected);
    }
}
