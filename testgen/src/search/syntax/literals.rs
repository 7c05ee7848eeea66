//! Values as common languages write them.

/// Some values of one type, each written so that a method may follow it.
pub type Literals = &'static [&'static str];

/// The types that a language may have. The first value of each is the one that is asked about.
pub const TYPES: [Literals; 9] = [
    &[r#""hello world""#, r#""a,b;c""#, r#"" Ab 12.5 ""#, r#""""#],
    &["[3, 1, 2]", r#"["b", "a", "b"]"#, "[[1], [2, 3]]", "[]"],
    &["(12.5)", "(255)", "(-3)", "(0)"],
    &[r#"({"a": 1, "b": "c"})"#, r#"({"k": [1, {"l": 2.5}]})"#],
    &["/l+/", "/(a)(.)|^h/g", r"/[A-Z]*?\d{1,2}\b/i", r"/[^\s,]$/"],
    &[
        "(function (x) { return x })",
        "(function (x, y) { return x > y })",
    ],
    &[
        "(function (x) return x end)",
        "(function (x, y) return x > y end)",
    ],
    &["(lambda x: x)", "(lambda x, y: x > y)"],
    &["(x => x)", "((x, y) => x > y)"],
];

/// Strings that functions for formats and patterns make something of.
pub const STRINGS: [&str; 14] = [
    "%d",
    "%5.2f",
    "%-6s|",
    "%x %c",
    "%q%%",
    "hello world",
    "a,b;c",
    "l+",
    "[a-z]*",
    "(a)(.)",
    "^h.-o$",
    "%w+",
    "12.5",
    "",
];
pub const COLLECTIONS: [&str; 4] = ["{3, 1, 2}", "{}", "[3, 1, 2]", "{\"b\", \"a\"}"];
/// The values of a Lisp that are neither numbers nor strings, by type.
pub const LISP_VALUES: [&[&str]; 6] = [
    &[
        "'(3 1 2)",
        "'()",
        "(list 'a \"b\" 2.5)",
        "'((a . 1) (b . 2))",
    ],
    &["(vector 3 1 2)", "(make-vector 2 0)"],
    &["#\\a", "#\\Z", "#\\7", "#\\space"],
    &["'a", "'b", "#t", "#f"],
    &["(lambda (x) x)", "(lambda (x y) y)", "(lambda () 1)", "+"],
    &["0", "1", "2"],
];
