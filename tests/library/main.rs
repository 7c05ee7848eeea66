//! Many judgings through the library. It has a process to itself, whose descriptors and children can be counted.

mod hostile;
mod layers;

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    process::{self, Command},
    thread,
};

use clonejudge::{
    Context, EngineChoice, Task, generate,
    judge::{Judge, Options, Rewrite},
};
use serde_json::json;

const WORKERS: usize = 8;
/// A loaded judge may keep so many sandboxes up.
const WARM_SANDBOXES_PER_JOB: usize = 8;
const ORIGINAL: &str = "#!/bin/sh\necho \"got $1\"\n";
/// Each rewrite's script, and the outcomes of the three cases.
const REWRITES: [(&str, &str); 4] = [
    ("sleep 600 & echo \"got $1\"", "Pass Pass Pass"),
    (
        "[ $1 = b ] && touch file; echo \"got $1\"",
        "Pass Mismatch Pass",
    ),
    (
        "[ $1 = c ] && yes; echo \"got $1\"",
        "Pass Pass OutputLimit",
    ),
    ("kill -9 $$", "Mismatch Mismatch Mismatch"),
];

fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Lists all that this process could leave behind.
fn belongings(temporary: &Path, is_docker: bool) -> serde_json::Value {
    let names = |folder: &Path| {
        fs::read_dir(folder)
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .collect::<BTreeSet<_>>()
    };
    let us = process::id();
    let is_child = |process: &PathBuf| {
        fs::read_to_string(process.join("status"))
            .is_ok_and(|status| status.contains(&format!("\nPPid:\t{us}\n")))
    };
    let children: Vec<_> = names(Path::new("/proc"))
        .into_iter()
        .filter(is_child)
        .collect();
    let cgroups = walkdir::WalkDir::new("/sys/fs/cgroup")
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path);
    let cgroups: Vec<_> = cgroups
        .filter(|path| {
            path.to_string_lossy()
                .contains(&format!("clonejudge-{us}-"))
        })
        .collect();
    let filter = format!("name=clonejudge-{us}-");
    let docker = |list: &[&str]| {
        Command::new("docker")
            .args(list)
            .args(["--quiet", "--filter", &filter])
            .output()
            .unwrap()
            .stdout
    };
    let root = temporary.parent().unwrap().to_str().unwrap();
    let is_ours =
        |mount: &&str| mount.contains(root) || mount.contains(&format!("clonejudge-{us}-"));
    json!({
        "children": children,
        "cgroups": cgroups,
        "docker": is_docker.then(|| [docker(&["ps", "--all"]), docker(&["volume", "ls"])]),
        "descriptors": names(Path::new("/proc/self/fd")).len(),
        "mounts": fs::read_to_string("/proc/self/mountinfo").unwrap().lines().filter(is_ours).count(),
        "files": names(temporary),
    })
}

/// The cache and the temporary folder are named by the environment, which only a new process can safely be given.
/// So this runs the calling test again in a new process. It returns the test's folder in that
/// process, and `None` in the first one.
fn own_process() -> Option<PathBuf> {
    if let Some(root) = env::var_os("TEST_ROOT") {
        return Some(root.into());
    }
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("tmp")).unwrap();
    let run = Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            thread::current().name().unwrap(),
            "--include-ignored",
            "--nocapture",
        ])
        .env("TEST_ROOT", root.path())
        .env("TMPDIR", root.path().join("tmp"))
        .env("CLONEJUDGE_CACHE", root.path().join("cache"))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
    assert!(run.status.success() && said.contains(" 1 passed"), "{said}");
    print!("{said}");
    None
}

fn judge_many(engine: EngineChoice, sandbox: &str) {
    let Some(root) = &own_process() else { return };
    write(&root.join("task/original"), ORIGINAL);
    let manifest = format!(
        "format = 1\nname = 't'\n[source]\nbinary = 'original'\n[sandbox]\noutput = '1MiB'\n{sandbox}"
    );
    write(&root.join("task/task.toml"), &manifest);
    write(
        &root.join("task/cases/all.toml"),
        &["a", "b", "c"]
            .map(|name| format!("[[case]]\nname = '{name}'\nargs = ['{name}']\n"))
            .concat(),
    );
    let context = Context::new().with_engine(engine);
    let task = Task::load(root.join("task")).unwrap();
    let mut options = generate::Options::default();
    options.budget = None;
    generate::run(&context, &task, &options).unwrap();

    let held = || belongings(&root.join("tmp"), engine == EngineChoice::Docker);
    let before = held();
    let judge = Judge::load(&context, &task).unwrap();
    let work = |worker: usize| {
        for round in 0..25 {
            let (script, expected) = REWRITES[(worker + round) % REWRITES.len()];
            let folder = root.join(format!("submission-{worker}"));
            write(&folder.join("main.sh"), &format!("#!/bin/sh\n{script}\n"));
            // Some builds are new, and some are being made by another worker at this very time.
            write(
                &folder.join("compile.sh"),
                &format!("cp main.sh executable # {}", round / 5),
            );
            let rewrite = if round % 5 == 4 {
                Rewrite::Executable(folder.join("main.sh"))
            } else {
                Rewrite::Submission(folder)
            };
            let judged = judge.run(&rewrite, &Options::default()).unwrap();
            let outcomes: Vec<_> = judged
                .cases
                .iter()
                .map(|case| format!("{:?}", case.outcome))
                .collect();
            assert_eq!(outcomes.join(" "), expected, "{judged:?}");
        }
    };
    thread::scope(|scope| {
        for worker in 0..WORKERS {
            scope.spawn(move || work(worker));
        }
    });
    let kept_up = held()["children"].as_array().unwrap().len();
    let jobs = thread::available_parallelism().unwrap().get();
    assert!(kept_up <= WARM_SANDBOXES_PER_JOB * jobs, "{kept_up}");
    drop(judge);
    assert_eq!(held(), before);
    assert_eq!(fs::read_dir(root.join("tmp")).unwrap().count(), 0);
}

#[test]
fn two_hundred_judgings_at_once_agree_and_leave_nothing() {
    judge_many(EngineChoice::Native, "");
}

#[test]
#[ignore = "starts hundreds of containers"]
fn so_they_do_on_docker() {
    judge_many(EngineChoice::Docker, "image = 'clonejudge-test:test'");
}
