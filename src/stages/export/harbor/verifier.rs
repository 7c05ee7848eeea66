//! What the verifier of an exported patch task does, in its own container.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use serde_json::json;

use crate::{
    Context, EngineChoice, Result,
    base::{
        error::IoContext,
        store::{self, Scratch},
    },
    sandbox::{in_place, paths::WORKSPACE},
    stages::{
        judge::{Judgement, Verdict},
        patch::{self, SUBMISSION, workspace::Work},
    },
    task::patch::PatchTask,
};

pub(super) const TASK: &str = "/tests/task";
/// Our own files must be where the tests' user cannot reach them, and where no sandbox is emptied.
pub(super) const SCRIPT: &str = "#!/bin/sh
mkdir -p /tests/tmp
TMPDIR=/tests/tmp CLONEJUDGE_CACHE=/tests/cache exec /tests/clonejudge harbor-verifier
";
/// The folder of the reward is open to all, and may be the host's. So its parent is closed while the tests run.
const LOGS: &str = "/logs";
const REWARDS: &str = "/logs/verifier";

/// Judges the work in the workspace, and writes the reward. After an error there is none.
pub fn run(context: &Context) -> Result<Judgement> {
    in_place::check_place()?;
    let logs = Path::new(LOGS);
    let rewards = Path::new(REWARDS);
    fs::create_dir_all(rewards).infra_err(rewards)?;
    for name in ["reward.json", "reward.txt"] {
        let _ = fs::remove_file(rewards.join(name));
    }
    let set_mode = |mode| fs::set_permissions(logs, Permissions::from_mode(mode)).infra_err(logs);
    set_mode(0o700)?;
    let judged = judge_workspace(&context.clone().with_engine(EngineChoice::InPlace), rewards);
    set_mode(0o755)?;
    let judgement = judged?;

    let resolved = u8::from(judgement.verdict == Verdict::Resolved);
    let reward = json!({ "reward": judgement.reward, "resolved": resolved });
    store::write_json(&rewards.join("judgement.json"), &judgement)?;
    store::write_json(&rewards.join("reward.json"), &reward)?;
    fs::write(rewards.join("reward.txt"), format!("{resolved}\n")).infra_err(rewards)?;
    Ok(judgement)
}

fn judge_workspace(context: &Context, rewards: &Path) -> Result<Judgement> {
    // Each sandbox empties the workspace, so the work is put aside first. What cannot be copied is no part of it.
    let scratch = Scratch::new()?;
    let tree = scratch.path().join("work");
    let copied = Command::new("cp")
        .args(["-a", "-T", WORKSPACE])
        .arg(&tree)
        .status();
    copied.infra_err(&tree)?;

    let task = PatchTask::load(TASK)?;
    let work = Work {
        environment: patch::prepare(context, &task, &patch::Settings::default())?,
        tree,
    };
    let path = rewards.join(SUBMISSION);
    let difference = work.write_patch_of_foreign_tree(&path)?;
    let mut judgement = patch::judge(context, &task, &path, &patch::Options::default())?;
    judgement.warnings.extend(difference.warnings);
    Ok(judgement)
}
