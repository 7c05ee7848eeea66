//! Compiles the regular expressions that are written in this crate.

/// Compiles a constant pattern for text.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is a constant")
}

/// Compiles a constant pattern for bytes.
pub fn byte_pattern(source: &str) -> regex::bytes::Regex {
    regex::bytes::Regex::new(source).expect("the pattern is a constant")
}
