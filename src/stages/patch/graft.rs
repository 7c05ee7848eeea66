//! Puts the hidden tests that lie inside a Rust source file into a patch's version of that file.

use std::path::Path;

use tree_sitter::Parser;

/// Whether a hidden file is source with tests inside it. To copy it whole would undo the patch, or
/// give the fix away.
pub fn is_source_with_tests(path: &Path, hidden: &[u8]) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
        && !path.iter().any(|folder| folder == "tests")
        && !Parts::of(hidden).tests.is_empty()
}

/// The patched file's own code, followed by the hidden file's tests.
pub fn graft(patched: &[u8], hidden: &[u8]) -> Vec<u8> {
    [Parts::of(patched).code, Parts::of(hidden).tests].join(&b'\n')
}

/// A file's top-level items that are compiled only for tests, and the rest.
#[derive(Default)]
struct Parts {
    code: Vec<u8>,
    tests: Vec<u8>,
}

impl Parts {
    fn of(source: &[u8]) -> Self {
        let mut parser = Parser::new();
        let language = tree_sitter_rust::LANGUAGE.into();
        parser
            .set_language(&language)
            .expect("the grammar is built in");
        let tree = parser
            .parse(source, None)
            .expect("nothing cancels the parser");
        let root = tree.root_node();

        let mut parts = Self::default();
        // An item's attributes and comments are nodes of their own, ahead of it.
        let mut item_start = 0;
        let mut is_for_tests = false;
        for node in root.children(&mut root.walk()) {
            if node.kind() == "attribute_item" {
                let attribute = &source[node.byte_range()];
                let starts = [&b"#[cfg(test)]"[..], b"#[cfg(all(test,", b"#[test]"];
                is_for_tests |= starts.iter().any(|start| attribute.starts_with(start));
            } else if !node.is_extra() {
                let part = if is_for_tests {
                    &mut parts.tests
                } else {
                    &mut parts.code
                };
                part.extend(&source[item_start..node.end_byte()]);
                item_start = node.end_byte();
                is_for_tests = false;
            }
        }
        parts.code.extend(&source[item_start..]);
        parts
    }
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
