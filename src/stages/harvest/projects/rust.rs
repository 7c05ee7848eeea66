//! Rust projects, tested by cargo.

use std::fs;

use super::{Fetch, Project, Recipe};
use crate::{
    Result, base::error::IoContext, original::build::fetch::cargo, stages::patch::Results,
};

const SETUP: &str = r#"settings=${CARGO_HOME:-$HOME/.cargo}
mkdir -p "$settings"
if [ -e /dependencies/cargo.toml ]; then cp /dependencies/cargo.toml "$settings/config.toml"; fi
cargo test --workspace --tests --no-run || true
"#;

pub const PROJECT: Project = Project {
    languages: &["rust"],
    marker: Some("Cargo.toml"),
    tool: "cargo",
    version: "",
    manifests: &["Cargo.toml", "Cargo.lock"],
    fetch,
    recipe: |_| Recipe {
        setup: Some(SETUP),
        env: &[
            ("CARGO_NET_OFFLINE", "true"),
            // These two keep the snapshot small.
            ("CARGO_INCREMENTAL", "0"),
            ("CARGO_PROFILE_DEV_DEBUG", "false"),
            // A project that denies warnings would not build with a compiler that is newer than it.
            ("RUSTFLAGS", "--cap-lints=warn"),
            // With one thread, what a test prints would part its name from its result.
            ("RUST_TEST_THREADS", "4"),
        ],
        ..Recipe::new(
            "cargo test --workspace --tests --no-fail-fast",
            Results::Cargo,
        )
    },
};

fn fetch(fetch: &Fetch) -> Result<()> {
    let manifests = fetch.trees.each_ref().map(|tree| tree.join("Cargo.toml"));
    let crates = fetch.target.join("crates");
    let config = cargo::run_vendor(&fetch.work, &manifests, &crates, "fetch the crates")?;
    if config.trim().is_empty() {
        return Ok(());
    }
    let config = config.replace(&*crates.to_string_lossy(), "/dependencies/crates");
    fs::write(fetch.target.join("cargo.toml"), config).infra_err(&fetch.target)
}
