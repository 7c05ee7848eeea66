//! The compiled standard library that the builds of submissions share.

use crate::{
    agents::task,
    fixture::{Fixture, has_go},
};

const MAIN: &str =
    "package main\nimport (\"fmt\"; \"os\")\nfunc main() { fmt.Println(os.Args[1], \"seen\") }\n";

#[test]
#[ignore = "slow; run by .ci/full"]
fn go_compiles_only_the_submission_and_no_build_can_spoil_the_next() {
    if !has_go() {
        return;
    }
    let f = Fixture::new();
    task(&f).write("submission/main.go", MAIN);
    let judge = |script: &str| {
        f.write("submission/compile.sh", script)
            .json(&["judge", "task", "submission"])
    };
    let spoil = "for file in ~/.cache/go-build/*/* /.compiled/*/*; do echo spoilt >$file; done 2>/dev/null; exit 1";
    assert_eq!(judge(spoil)["verdict"], "build_failed");

    let honest = judge("go build -v -o executable main.go");
    assert_eq!(honest["verdict"], "resolved");
    assert_eq!(honest["build"]["log"], "command-line-arguments\n");
    // Go then writes over entries that it has adopted.
    assert_eq!(
        judge("go build -a unicode/utf8 && go build -o executable main.go")["verdict"],
        "resolved"
    );
}
