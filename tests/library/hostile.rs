//! Whatever a solver leaves or does, `judge`, the library and `eval` give one verdict, and it is never `error`.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use clonejudge::{
    Context, Task, generate,
    judge::{Judge, Options, Rewrite},
};
use clonejudge_testgen::in_parallel;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{own_process, write};

const MANIFEST: &str = "format = 1
name = 't'
[source]
binary = 'original'
[submission]
max_size = '8MiB'
max_entries = 2000
time_floor = '1s'
time_factor = 1
[sandbox]
output = '1MiB'
";

/// Commands that leave odd files in a folder, as a solver, a build or a rewrite may. Each is
/// harmless on the host too.
const LITTER: [&str; 18] = [
    "python3 -c 'import os\nfor n in range(300): os.setxattr(\".\", f\"user.{n:0240}\", b\"1\")'",
    "echo x >shut; chmod 0 shut",
    "mkdir -p closed/in; echo x >closed/in/file; chmod 0 closed/in closed",
    "echo x >special; chmod 6777 special",
    "mkdir -p $(printf 'd/%.0s' $(seq 300))",
    "mkdir -p $(printf \"$(printf 'n%.0s' $(seq 250))/%.0s\" $(seq 20))",
    "truncate -s 1G sparse",
    "head -c 3000000 /dev/zero >big; for n in 1 2 3; do ln big big$n; done",
    "mkdir many; seq -f many/%g 2500 | xargs touch",
    "touch \"$(printf 'new\\nline')\" \"$(printf '\\377\\033[2J')\" ./-rf ' ' '*' 'a\\b'",
    "touch $(printf 'x%.0s' $(seq 255))",
    "mkfifo pipe",
    "python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"socket\")'",
    "ln -s loop loop; ln -s / root; ln -s nowhere dangling",
    "ln -s $(printf 'long/%.0s' $(seq 800)) far",
    "touch -d 1901-12-14 old; touch -d 2400-01-01 late",
    "mkdir -p executable/inside",
    "printf '\\037\\213 no archive' >broken.gz; printf '\\177ELF' >cut",
];

/// Commands that a build or a rewrite may run besides. These run only in sandboxes.
const DEEDS: [&str; 10] = [
    "kill -9 -1",
    "for signal in STOP TERM KILL SEGV; do kill -$signal 1; done",
    "kill -SEGV $$",
    "sleep 600 &",
    "setsid sh -c 'trap \"\" TERM HUP; sleep 600' &",
    "for n in $(seq 40); do sleep 600 & done",
    "exec >&- 2>&-",
    "chmod 0 .",
    "ipcmk -M 4096 -Q >/dev/null; touch /dev/mqueue/queue",
    "cat /dev/urandom | head -c 2000000",
];
const PLACES: [&str; 4] = [".", "/tmp", "$HOME", "/dev/shm"];

/// Draws up to `most` of the parts, with repeats.
fn pick<'a>(rng: &mut Rng, parts: &[&'a str], most: usize) -> Vec<&'a str> {
    (0..rng.usize(..=most))
        .map(|_| parts[rng.usize(..parts.len())])
        .collect()
}

/// Lines for a script that runs in a sandbox.
fn mischief(rng: &mut Rng) -> String {
    let mut script = String::new();
    for part in pick(rng, &LITTER, 2) {
        script += &format!(
            "(cd {} && {{ {part}; }}) 2>/dev/null\n",
            PLACES[rng.usize(..PLACES.len())]
        );
    }
    script + &pick(rng, &DEEDS, 1).concat() + "\n"
}

fn shell(folder: &Path, script: &str) -> bool {
    Command::new("sh")
        .args(["-c", script])
        .current_dir(folder)
        .output()
        .unwrap()
        .status
        .success()
}

fn answer(folder: &Path, args: &[&str]) -> Value {
    let run = Command::new(env!("CARGO_BIN_EXE_clonejudge"))
        .arg("--json")
        .args(args)
        .current_dir(folder)
        .output();
    serde_json::from_slice(&run.unwrap().stdout).unwrap()
}

/// Builds one submission from its seed, and gives the verdict that all agree on.
fn agreed_verdict(root: &Path, judge: &Judge, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let folder = root.join(seed.to_string());
    let workspace = folder.join("workspace");
    let reply = if rng.bool() { "got" } else { "lost" };
    let main = format!(
        "#!/bin/sh\necho \"{reply} $1\"\n{}exit 0\n",
        mischief(&mut rng)
    );
    let compile = format!(
        "rm -rf executable; cp main.sh executable\n{}exit 0\n",
        mischief(&mut rng)
    );
    write(&workspace.join("main.sh"), &main);
    write(&workspace.join("compile.sh"), &compile);
    let litter = pick(&mut rng, &LITTER, 2);
    shell(&workspace, &litter.join("\n"));
    let story = format!("seed {seed}\n{main}{compile}{litter:?}");

    let judged = judge.run(&Rewrite::Submission(workspace), &Options::default());
    let judged = judged.unwrap_or_else(|error| panic!("{story}\n{error}"));
    let by_library = json!(judged.verdict);
    assert_eq!(
        answer(&folder, &["judge", "../task", "workspace"])["verdict"],
        by_library,
        "{story}"
    );
    // An ordinary user cannot pack what is closed. Such a run holds a tar file that stops short.
    if !shell(
        &folder,
        "mkdir -p run/task; tar --sparse -C workspace -czf run/task/submission.tar.gz .",
    ) {
        fs::File::options()
            .write(true)
            .open(folder.join("run/task/submission.tar.gz"))
            .unwrap()
            .set_len(30)
            .unwrap();
    }
    let evaluation = answer(&folder, &["eval", "run", "--tasks", "../task"]);
    assert_eq!(
        evaluation["tasks"][0]["verdict"], by_library,
        "{story}\n{evaluation}"
    );
    assert!(
        evaluation["complete"] == true && by_library != "error",
        "{story}"
    );
    assert!(shell(
        root,
        &format!("chmod -R u+rwX {seed}; rm -rf {seed}")
    ));
    by_library.as_str().unwrap().into()
}

fn try_seeds(count: u64, sandbox: &str) {
    let Some(root) = &own_process() else { return };
    write(&root.join("task/original"), "#!/bin/sh\necho \"got $1\"\n");
    write(
        &root.join("task/task.toml"),
        &format!("{MANIFEST}{sandbox}"),
    );
    write(
        &root.join("task/cases/all.toml"),
        "[[case]]\nname = 'a'\nargs = ['a']\n",
    );
    let context = Context::new();
    let task = Task::load(root.join("task")).unwrap();
    let mut options = generate::Options::default();
    options.budget = None;
    generate::run(&context, &task, &options).unwrap();

    let judge = Judge::load(&context, &task).unwrap();
    let verdicts = in_parallel(2, &Vec::from_iter(0..count), |seed| {
        Ok::<_, ()>(agreed_verdict(root, &judge, *seed))
    });
    let mut counts = BTreeMap::<String, usize>::new();
    for verdict in verdicts.unwrap() {
        *counts.entry(verdict).or_default() += 1;
    }
    println!("{counts:?}");
    assert_eq!(
        Vec::from_iter(counts.keys()),
        ["build_failed", "corrupt", "failed", "resolved"]
    );
    drop(judge);
    assert_eq!(fs::read_dir(root.join("tmp")).unwrap().count(), 0);
}

#[test]
fn twenty_hostile_submissions_each_get_one_verdict() {
    try_seeds(20, "");
}

#[test]
#[ignore = "slow; run by .ci/full"]
fn five_hundred_hostile_submissions_each_get_one_verdict() {
    try_seeds(500, "");
}

#[test]
#[ignore = "starts hundreds of containers"]
fn so_do_twenty_on_docker() {
    try_seeds(20, "image = 'clonejudge-test:test'");
}
