//! What `gen` does when a budget has no time for all that it finds.

use serde_json::json;

use crate::fixture::Fixture;

/// Each input has an answer of its own. The search's build is quick, and the plain one takes 40 ms.
const SLOW_TO_LINT: &str = r#"#include <unistd.h>
int main(int argc, char **argv) {
#ifdef SLOW
    usleep(40000);
#endif
    unsigned sum = 0;
    for (int c; (c = getchar()) != EOF;) sum += c;
    for (int i = 1; i < argc; i++) printf("%s ", argv[i]);
    return printf("%u\n", sum) < 0;
}"#;

#[test]
fn found_inputs_are_left_out_for_lack_of_time_and_known_cases_never() {
    let f = Fixture::new();
    let tables = "[search]\nconditions = false\n[lint]\nasan = 'off'\nubsan = 'off'";
    f.c_task(SLOW_TO_LINT, tables)
        .build_with(r#"$CC $([ -n "$CLONEJUDGE_FLAGS" ] || echo -DSLOW) main.c -o main"#);
    let names = Vec::from_iter((0..60).map(|number| format!("case{number}")));
    f.record(&Vec::from_iter(names.iter().map(String::as_str)));

    let report = f.json(&["gen", "task", "--budget", "4s"]);
    assert!(report["left_out"].as_u64().unwrap() > 0, "{report}");
    let added = report["added"].as_u64().unwrap();
    assert!(added > 0);
    assert_eq!(report["authored"], 60);
    let cases = f.cases();
    assert_eq!(cases.len() as u64, 60 + added);
    // Lint gives each case that it examines a name.
    assert!(cases.iter().all(|case| case["name"] != ""));
    f.run(&["judge", "task", "--executable", "task/build/executable"])
        .expect(0, "resolved");
}

/// An event loop that answers a key after 0.15 s, which is too late for a hasty run. With an argument, it knows weekends.
const SLOW_TO_DRAW: &str = r#"#include <poll.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct termios mode;
    tcgetattr(0, &mode);
    cfmakeraw(&mode);
    tcsetattr(0, TCSANOW, &mode);
    time_t now = time(0);
    struct pollfd keys = {0, POLLIN};
    while (!poll(&keys, 1, 500));
    char key;
    read(0, &key, 1);
    poll(&keys, 1, 150);
    return puts(argc > 1 && gmtime(&now)->tm_wday % 6 ? "work" : "rest") < 0;
}"#;

#[test]
fn a_screen_that_is_drawn_late_is_set_aside_only_if_it_changes_with_the_date() {
    let f = Fixture::new();
    let cases = "case = [{ name = 'plain', terminal.keys = ['x'] },
        { name = 'weekly', args = ['week'], terminal.keys = ['x'] }]";
    f.c_task(SLOW_TO_DRAW, "[lint]\nasan = 'off'\nubsan = 'off'")
        .write("task/cases/a.toml", cases);
    f.json(&["gen", "task", "--no-search"]);
    let flags = Vec::from_iter(f.cases().iter().map(|case| case["flags"].clone()));
    assert_eq!(flags, [json!([]), json!(["clock"])]);
}
