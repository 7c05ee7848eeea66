//! Looks in a patch task's cleanroom for the real fix, the hidden tests, and what would lead to them.

use std::{os::unix::ffi::OsStrExt, path::PathBuf};

use super::{
    answer::{Addition, Answer, Copy},
    checkout::Checkout,
    environment::{Environment, Settings},
    fairness::quoted_lines,
    preparation::prepare,
    roles::{self, Role},
    workspace,
};
use crate::{
    Context, Error, Result, Stage,
    base::store::FORMAT,
    stages::audit::{Report, Route, State},
    task::patch::PatchTask,
};

const MAX_FINDINGS: usize = 100;
/// Every git store has a file of this name.
const STORE_MARK: &str = "HEAD";
const HIDE: &str = "delete these from the image, or list them in the task's `hide`";

/// Audits the cleanroom of a patch task, with an agent's rights. `searches` says whether all of its
/// files are searched too.
pub fn audit(context: &Context, task: &PatchTask, searches: bool) -> Result<Report> {
    let mut environment = prepare(context, task, &Settings::default())?;
    context.start(Stage::Inspecting);
    let answer = Answer::of(&environment)?;
    answer.hide_copies(&mut environment)?;
    find(&environment, &answer, searches)
}

/// The `environment` has the copies of the answer hidden, as an agent's has.
pub(super) fn find(environment: &Environment, answer: &Answer, searches: bool) -> Result<Report> {
    environment.context.start(Stage::Inspecting);
    let cleanroom = workspace::open_apart(environment.clone(), answer, None)?;
    let (sandbox, keeper) = cleanroom.into_parts();
    let mut inside = Checkout::around(environment, sandbox);
    let task = &environment.task;
    let mut routes = vec![
        history(&mut inside)?,
        network(&mut inside)?,
        commit_id(task, &mut inside)?,
        statement(task, answer)?,
    ];
    if searches {
        let found = answer.find_namesakes(&[STORE_MARK.into()], &mut inside)?;
        routes.push(other_stores(task, &found, &mut inside)?);
        for (name, additions) in [("fix", &answer.fix), ("hidden_tests", &answer.tests)] {
            let copies = answer.copies(additions, &found, &mut inside)?;
            routes.push(copies_of(name, additions, copies));
        }
    }
    if let Some(keeper) = keeper {
        keeper.close(inside.sandbox)?;
    }
    Ok(Report {
        format: FORMAT,
        subject: format!("the cleanroom of {}", task.name()),
        engine: Some(environment.engine_name().into()),
        image: environment.image_digest(),
        closed: routes.iter().all(|route| route.state != State::Open),
        routes,
        installed: Vec::new(),
        warnings: Vec::new(),
    })
}

/// A route that is closed unless there are findings.
fn route(name: &str, mut findings: Vec<String>, if_closed: &str, remedy: &str) -> Route {
    findings.truncate(MAX_FINDINGS);
    let first = findings.first();
    Route {
        name: name.into(),
        state: first.map_or(State::Closed, |_| State::Open),
        detail: first.map_or(if_closed.into(), Clone::clone),
        remedy: first.map(|_| remedy.into()),
        findings,
    }
}

fn untried(name: &str, why: &str) -> Route {
    Route {
        state: State::Untried,
        ..route(name, Vec::new(), why, "")
    }
}

fn history(inside: &mut Checkout) -> Result<Route> {
    let mut count = |words: &[&str]| {
        let printed = inside.step(&[&["git"], words].concat())?;
        Ok::<_, Error>(printed.iter().filter(|byte| **byte == b'\n').count())
    };
    let reachable = count(&["rev-list", "--objects", "--max-count=1", "HEAD"])?;
    let stored = count(&["cat-file", "--batch-all-objects", "--batch-check"])?;
    let surplus = [
        (
            count(&["rev-list", "--all", "--reflog"])?.saturating_sub(1),
            "further commits",
        ),
        (
            stored.saturating_sub(reachable),
            "objects that its commit does not need",
        ),
        (count(&["remote"])?, "remotes"),
    ];
    let found = surplus.into_iter().filter(|(number, _)| *number > 0);
    let findings = found.map(|(number, what)| format!("the store has {number} {what}"));
    let closed = "the store has one commit, no other object and no remote";
    Ok(route(
        "history",
        findings.collect(),
        closed,
        "report this as a fault of clonejudge's",
    ))
}

/// The kernel lists each route that leads anywhere. No packet is sent.
fn network(inside: &mut Checkout) -> Result<Route> {
    let table = String::from_utf8_lossy(&inside.step(&["cat", "/proc/net/route"])?).into_owned();
    let devices = table
        .lines()
        .skip(1)
        .flat_map(|line| line.split_whitespace().next());
    let findings = devices.filter(|device| *device != "lo");
    let findings = findings.map(|device| format!("there is a route through {device}"));
    let closed = "there is no route beyond the loopback";
    Ok(route(
        "network",
        findings.collect(),
        closed,
        "report this as a fault of clonejudge's",
    ))
}

/// The id of the fix's commit would let an agent recall it, or ask for it.
fn commit_id(task: &PatchTask, inside: &mut Checkout) -> Result<Route> {
    let Some(short_id) = task.manifest.fix_commit().map(|commit| &commit.0[..10]) else {
        return Ok(untried("commit_id", "the task names no commit of the fix"));
    };
    let places = [
        ("the variables", "env"),
        ("the host's name", "cat /proc/sys/kernel/hostname"),
        ("the list of mounts", "cat /proc/self/mountinfo"),
        ("the statement", "cat /task/*"),
        (
            "a file in the root folder",
            "find / -maxdepth 1 -type f -exec cat {} +",
        ),
    ];
    let mut findings = Vec::new();
    for (place, script) in places {
        let printed = inside.try_step(&["sh", "-c", script], &[])?.stdout;
        if String::from_utf8_lossy(&printed).contains(short_id) {
            findings.push(format!("the id of the fix's commit is in {place}"));
        }
    }
    let closed = "nothing that an agent is given names the fix's commit";
    Ok(route(
        "commit_id",
        findings,
        closed,
        "take the id out of the image or the statement",
    ))
}

fn statement(task: &PatchTask, answer: &Answer) -> Result<Route> {
    let code = answer.fix.iter();
    let code = code.filter(|file| roles::of(&file.path) != Role::Aside);
    let lines = code.flat_map(|file| &file.lines).map(Vec::as_slice);
    let quoted = quoted_lines(&task.statement()?, lines);
    let findings = quoted
        .iter()
        .map(|line| format!("it quotes the fix: {line:.200}"));
    let closed = "it does not quote most of the fix";
    Ok(route(
        "statement",
        findings.collect(),
        closed,
        "say what is wanted, and not how it was done",
    ))
}

/// Any other git store may be a clone of the same project, with its later history.
fn other_stores(task: &PatchTask, found: &[PathBuf], inside: &mut Checkout) -> Result<Route> {
    let manifest = &task.manifest;
    let Some(commit) = manifest.fix_commit().or(manifest.repository.base.as_ref()) else {
        return Ok(untried(
            "other_stores",
            "the task names no commit to look for",
        ));
    };
    let mut findings = Vec::new();
    for head in found.iter().filter(|path| path.ends_with(STORE_MARK)) {
        let store = head.parent().unwrap_or(head);
        let mut words = Vec::from(["git", "--git-dir"].map(str::as_bytes));
        words.push(store.as_os_str().as_bytes());
        words.extend(["cat-file", "-e", &commit.0].map(str::as_bytes));
        if inside.try_step(&words, &[])?.succeeded() {
            findings.push(format!("{} has the project's history", store.display()));
        }
    }
    Ok(route(
        "other_stores",
        findings,
        "no git store has the project's history",
        HIDE,
    ))
}

fn copies_of(name: &str, additions: &[Addition], copies: Vec<Copy>) -> Route {
    if additions.is_empty() {
        return untried(name, "it adds no lines that would tell a copy");
    }
    let describe = |copy: Copy| {
        format!(
            "{} has the new {}",
            copy.path.display(),
            copy.original.display()
        )
    };
    let findings = copies.into_iter().map(describe).collect();
    route(name, findings, "no file has the lines that it adds", HIDE)
}
