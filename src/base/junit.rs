//! Reads JUnit XML, which may have been written by the code under test.

use std::fmt::Display;

use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};

/// How much is kept of a failure's message, and of its text.
const MAX_TEXT: usize = 16 << 10;
const MAX_TESTS: usize = 1_000_000;

/// One `testcase` element. A test has passed unless it has a mark that says otherwise.
pub struct TestCase {
    /// Its class and its name, joined by a dot.
    pub name: String,
    pub seconds: Option<f64>,
    pub marks: Vec<Mark>,
}

/// An element within a test case that tells how it went.
pub struct Mark {
    pub kind: MarkKind,
    /// The element's `type`, such as an exception's class.
    pub subtype: Option<String>,
    pub message: Option<String>,
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Failure,
    Error,
    Skipped,
    /// An earlier try failed, and a later one passed.
    Retried,
}

/// Reads each test case that has a name. The error says what the file holds in their place.
pub fn read(xml: &[u8]) -> Result<Vec<TestCase>, String> {
    let xml = String::from_utf8_lossy(xml);
    let mut reader = Reader::from_str(&xml);
    reader.config_mut().expand_empty_elements = true;
    let mut tests = Vec::new();
    let mut has_root = false;
    let mut depth = 0usize;
    // The test whose element is being read, and that element's depth.
    let mut open = None::<TestCase>;
    let mut open_depth = 0;
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(tag) => {
                if let Some(kind) = mark_kind(&tag)
                    && let Some(test) = &mut open
                {
                    // This reads past the element's end too, so the depth stays.
                    let text = reader.read_text(tag.name()).map_err(damaged)?;
                    test.marks.push(mark(kind, &tag, &text));
                    continue;
                }
                depth += 1;
                has_root = true;
                if open.is_none() && tag.name().as_ref() == b"testcase" {
                    open = Some(begin(&tag));
                    open_depth = depth;
                }
            }
            Event::End(_) => {
                if depth == open_depth {
                    tests.extend(open.take().filter(|test| !test.name.is_empty()));
                }
                if tests.len() > MAX_TESTS {
                    return Err(format!("more than {MAX_TESTS} tests"));
                }
                depth = depth.saturating_sub(1);
            }
            Event::Eof if !has_root => return Err("no results".into()),
            Event::Eof if depth > 0 => return Err(damaged("it ends early")),
            Event::Eof => return Ok(tests),
            _ => {}
        }
    }
}

fn damaged(why: impl Display) -> String {
    format!("damaged XML ({why})")
}

fn begin(tag: &BytesStart) -> TestCase {
    let parts = [attribute(tag, "classname"), attribute(tag, "name")];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    let seconds = attribute(tag, "time").and_then(|time| time.parse::<f64>().ok());
    TestCase {
        name: parts.join("."),
        seconds: seconds.filter(|seconds| seconds.is_finite()),
        marks: Vec::new(),
    }
}

fn mark(kind: MarkKind, tag: &BytesStart, text: &str) -> Mark {
    Mark {
        kind,
        subtype: attribute(tag, "type"),
        message: attribute(tag, "message").map(shortened),
        text: (!text.is_empty()).then(|| shortened(unescaped(text))),
    }
}

fn mark_kind(tag: &BytesStart) -> Option<MarkKind> {
    match tag.name().as_ref() {
        b"failure" => Some(MarkKind::Failure),
        b"error" => Some(MarkKind::Error),
        b"skipped" => Some(MarkKind::Skipped),
        b"flakyFailure" | b"flakyError" => Some(MarkKind::Retried),
        _ => None,
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let found = tag.try_get_attribute(name).ok()??;
    Some(unescaped(&String::from_utf8_lossy(&found.value))).filter(|value| !value.is_empty())
}

fn unescaped(escaped: &str) -> String {
    unescape(escaped).map_or_else(|_| escaped.into(), Into::into)
}

fn shortened(mut text: String) -> String {
    if let Some(end) = (MAX_TEXT..text.len()).find(|end| text.is_char_boundary(*end)) {
        text.replace_range(end.., "…");
    }
    text
}
