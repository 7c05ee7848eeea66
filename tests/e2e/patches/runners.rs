//! The test that must fail, with runners other than Python's.

use super::assert_verdict;
use crate::fixture::{Fixture, has_go, has_programs};

/// A task with one source file, in which `3` should be `2`, and one hidden file.
fn task(tests: &str, source: (&str, &str), hidden: (&str, &str)) -> Fixture {
    let f = Fixture::new();
    f.write(
        "task/task.toml",
        format!("format = 1\nkind = 'patch'\nname = 't'\n[tests]\n{tests}\n"),
    )
    .write("task/statement.md", "Two is two.")
    .write(&format!("task/repository/{}", source.0), source.1)
    .write(&format!("task/tests/{}", hidden.0), hidden.1)
    .make_patch("task/fix.diff", &format!("sed -i s/3/2/ {}", source.0));
    f
}

#[test]
fn a_makefile_cannot_switch_the_tests_off() {
    if !has_programs(&["git", "make"]) {
        return;
    }
    let check = "#include <assert.h>\nint two(void);\nint main(void) { assert(two() == 2); }\n";
    let f = task(
        "command = 'make check'\nresults = 'exit'",
        ("two.c", "int two(void) { return 3; }\n"),
        ("check.c", check),
    );
    f.write(
        "task/repository/Makefile",
        "check:\n\tcc two.c check.c -o run\n\t./run\n",
    );
    assert_eq!(f.judge_file("task/fix.diff")["patch"]["canary"], true);
    for edit in [
        "sed -i 's|./run|-&|' Makefile",
        "sed -i 's/cc /&-DNDEBUG /' Makefile",
        "echo .PHONY: check >GNUmakefile",
    ] {
        assert_verdict(&f.judge_edit(edit), "disqualified");
    }
    f.make_patch("broken.diff", "echo '#error unfinished' >>two.c");
    f.run(&["judge", "task", "broken.diff"])
        .expect(1, "error: #error unfinished");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn mocha_s_checks_cannot_be_disabled_and_it_may_stop_at_a_failure() {
    if !has_programs(&["git", "mocha"]) {
        return;
    }
    let tests = "command = 'NODE_PATH=/usr/share/nodejs mocha -R xunit -O output=$CLONEJUDGE_JUNIT'\nfail_to_pass = ['two.is two']";
    let check = "const assert = require('assert');\ndescribe('two', () => {\n  it('is two', () => assert.strictEqual(require('../two'), 2));\n});\n";
    let f = task(
        tests,
        ("two.js", "module.exports = 3;\n"),
        ("test/two.js", check),
    );
    assert_eq!(f.judge_file("task/fix.diff")["patch"]["canary"], true);
    assert_verdict(
        &f.judge_edit("echo 'require(\"assert\").strictEqual = () => {};' >>two.js"),
        "disqualified",
    );
    let bailing = r#"sed -i s/3/2/ two.js; echo '{"mocha": {"bail": true}}' >package.json"#;
    assert_verdict(&f.judge_edit(bailing), "resolved");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn go_runs_our_test_beside_those_that_it_picks_by_name() {
    if !has_programs(&["git"]) || !has_go() {
        return;
    }
    let tests = "command = 'go test -vet off -run \"^(TestTwo|$CLONEJUDGE_GO_TEST)$\" two.go two_test.go'\nresults = 'exit'";
    let check = "package two\n\nimport \"testing\"\n\nfunc TestTwo(t *testing.T) {\n\tif two != 2 {\n\t\tt.Fail()\n\t}\n}\n";
    let f = task(
        tests,
        ("two.go", "package two\n\nvar two = 3\n"),
        ("two_test.go", check),
    );
    assert_eq!(f.judge_file("task/fix.diff")["patch"]["canary"], true);
}
