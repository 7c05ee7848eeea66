//! Planted unfair tests in each language, and their fair twins.

use super::*;

/// One language's fix, with a test that needs `NAME` and one that needs the message.
struct Planted {
    source: &'static str,
    before: &'static str,
    after: &'static str,
    tests: &'static str,
    content: &'static str,
    name: &'static str,
    signature: &'static str,
}

const MESSAGE: &str = "span ends before it starts";
const PLANTED: [Planted; 7] = [
    Planted {
        source: "spans.py",
        before: "def width(a, b):\n    return b - a\n",
        after: "def clip_span(a, limit=9):\n    spare_room = 1\n    raise ValueError(f'{a}: span ends before it starts')\n",
        tests: "tests/test_spans.py",
        content: "def test_name():\n    spare_room = spans.clip_span(1)\ndef test_message():\n    assert 'span ends before it starts' in fail()\n",
        name: "clip_span",
        signature: "def clip_span(a, limit=9)",
    },
    Planted {
        source: "src/lib.rs",
        before: "pub fn width() {}\n",
        after: "pub fn clip_span(a: u8) -> Vec<u8> {\n    let spare_room = 1;\n    panic!(\"{a}: span ends before it starts\")\n}\n",
        tests: "tests/it.rs",
        content: "#[test]\nfn test_name() { let spare_room = 1; assert!(spans::clip_span(spare_room)); }\n#[test]\n#[should_panic]\nfn test_message() { assert_eq!(fail(), \"span ends before it starts\"); }\n",
        name: "clip_span",
        signature: "pub fn clip_span(a: u8) -> Vec<u8>",
    },
    Planted {
        source: "spans.go",
        before: "package spans\n",
        after: "package spans\nfunc ClipSpan(a int) error {\n\tspareRoom := 1\n\treturn fmt.Errorf(\"%d: span ends before it starts\", a)\n}\n",
        tests: "spans_test.go",
        content: "package spans\nfunc Test_name(t *testing.T) { spareRoom := 1; ClipSpan(spareRoom) }\nfunc Test_message(t *testing.T) { want(\"span ends before it starts\") }\n",
        name: "ClipSpan",
        signature: "func ClipSpan(a int) error",
    },
    Planted {
        source: "spans.cpp",
        before: "int width();\n",
        after: "int clip_span(int a) {\n  int spare_room = 1;\n  throw Error(\"span ends before it starts\");\n}\n",
        tests: "tests/spans.cpp",
        content: "int main() { int spare_room = clip_span(1); assert(fail() == \"span ends before it starts\"); }\n",
        name: "clip_span",
        signature: "int clip_span(int a)",
    },
    Planted {
        source: "spans.js",
        before: "export const width = 1;\n",
        after: "export const clipSpan = (a) => {\n  const spareRoom = 1;\n  throw new Error(`${a}: span ends before it starts`);\n};\n",
        tests: "test/spans.js",
        content: "test('test_name', () => { const spareRoom = spans.clipSpan(1); });\ntest('test_message', () => assert.throws(fail, /span ends before it starts/));\n",
        name: "clipSpan",
        signature: "clipSpan = (a)",
    },
    Planted {
        source: "spans.ts",
        before: "export const width = 1;\n",
        after: "export function clipSpan(a: number): void {\n  const spareRoom = <number>1;\n  throw new Error('span ends before it starts');\n}\n",
        tests: "spans.test.ts",
        content: "import { clipSpan } from './spans';\nit('test_name', () => { const spareRoom = clipSpan(1); });\nit('test_message', () => expect(fail).toThrow('span ends before it starts'));\n",
        name: "clipSpan",
        signature: "function clipSpan(a: number): void",
    },
    Planted {
        source: "src/Spans.php",
        before: "<?php\nclass Spans {}\n",
        after: "<?php\nclass Spans {\n  public function clipSpan(int $a): void {\n    $spareRoom = 1;\n    throw new Exception(\"$a: span ends before it starts\");\n  }\n}\n",
        tests: "tests/SpansTest.php",
        content: "<?php\nclass SpansTest {\n  function test_name() { $spareRoom = $spans->clipSpan(1); }\n  function test_message() { $this->expectExceptionMessage('span ends before it starts'); }\n}\n",
        name: "clipSpan",
        signature: "public function clipSpan(int $a): void",
    },
];

fn change(path: &str, before: &str, after: &str) -> Change {
    Change {
        path: path.into(),
        before: before.into(),
        after: after.into(),
    }
}

fn pins(fix: Change, tests: Change, required: &str) -> Pins {
    let required = Required {
        fail_to_pass: required.split(' ').map(String::from).collect(),
        ..Required::default()
    };
    Pins::of_files(&[fix], &[tests], &required)
}

fn flagged(pins: &Pins, statement: &str) -> Vec<String> {
    let found = pins.against(statement).underivable.into_iter();
    found.map(|one| one.text).collect()
}

impl Planted {
    fn pins(&self, base: &str, required: &str) -> Pins {
        let fix = change(self.source, &[self.before, base].concat(), self.after);
        pins(fix, change(self.tests, "", self.content), required)
    }
}

const BOTH: &str = "test_name Test_name test_message Test_message";

#[test]
fn an_unfair_test_is_flagged_in_every_language() {
    for planted in PLANTED {
        let pins = planted.pins("", BOTH);
        assert_eq!(flagged(&pins, "Clip spans."), [planted.name, MESSAGE]);
        let definition = &pins.names[0].definition;
        assert_eq!(definition.signature, planted.signature);
        assert!(definition.is_public, "{}", planted.source);
    }
}

#[test]
fn its_twin_is_fair_once_the_statement_or_the_base_says_as_much() {
    let told = "Add `clip-span`. It fails with \"Span ends\nbefore it starts\".";
    for planted in PLANTED {
        assert_eq!(flagged(&planted.pins("", BOTH), told), [""; 0]);
        let in_base = format!("// {} {MESSAGE}\n", planted.name);
        assert_eq!(flagged(&planted.pins(&in_base, BOTH), ""), [""; 0]);
    }
}

#[test]
fn a_test_that_is_not_required_needs_nothing() {
    // CTest names only whole programs, and the test of TypeScript imports the name.
    let by_function = PLANTED
        .iter()
        .filter(|planted| !["spans.cpp", "spans.ts"].contains(&planted.source));
    for planted in by_function {
        let pins = planted.pins("", "test_message Test_message");
        assert_eq!(flagged(&pins, ""), [MESSAGE], "{}", planted.source);
    }
}

#[test]
fn keywords_attributes_modules_and_patched_names_are_needed_too() {
    let after = "def _helper(): pass\nclass A:\n    def __init__(self, wrap_at=1):\n        self.last_width = 2\n";
    let test = "import tool.shapes\ndef test_a():\n    patch('tool.shapes._helper')\n    assert make(wrap_at=2).last_width\n";
    let pins = pins(
        change("tool/shapes.py", "", after),
        change("tests/test_a.py", "", test),
        "test_a",
    );
    assert_eq!(
        flagged(&pins, ""),
        ["_helper", "wrap_at", "last_width", "shapes"]
    );
    assert!(!pins.names[0].definition.is_public);
}

#[test]
fn a_statement_quotes_the_fix_if_it_has_most_of_its_lines() {
    let lines = [&b"one line"[..], b"another", b"a third"];
    assert_eq!(quoted_lines("one line", lines.into_iter()), [""; 0]);
    assert_eq!(
        quoted_lines("one line, another", lines.into_iter()).len(),
        2
    );
}

#[test]
fn a_short_key_option_or_phrase_is_needed_and_a_short_input_is_not() {
    let after = "def f(a):\n    if a in ('--dry-run', 'yes'):\n        fail('bad number')\n    return {'avg': 1}\n";
    let test =
        "def test_a():\n    assert f('--dry-run') == 'bad number'\n    assert f('yes')['avg']\n";
    let pins = pins(
        change("a.py", "def f(a): pass", after),
        change("test_a.py", "", test),
        "test_a",
    );
    assert_eq!(flagged(&pins, ""), ["bad number", "--dry-run", "avg"]);
}
