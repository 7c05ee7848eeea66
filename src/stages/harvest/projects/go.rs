//! Go modules, tested by `go test`.

use super::{Fetch, Project, Recipe};
use crate::{
    Result,
    base::tree::Walk,
    original::build::fetch::{copy_tree, go},
    stages::patch::Results,
};

pub const PROJECT: Project = Project {
    languages: &["go"],
    marker: Some("go.mod"),
    tool: "go",
    version: "",
    manifests: &["go.mod", "go.sum"],
    fetch,
    recipe: |_| Recipe {
        setup: Some("go test -vet=off -run '^$' ./... || true\n"),
        env: &[
            ("GOFLAGS", "-modcacherw -buildvcs=false"),
            ("GOPROXY", "file:///dependencies/go"),
            ("GOSUMDB", "off"),
            ("GOTOOLCHAIN", "local"),
        ],
        ..Recipe::new("go test -json -vet=off -count=1 ./...", Results::Go)
    },
};

fn fetch(fetch: &Fetch) -> Result<()> {
    let [after, before] = &fetch.trees;
    if after.join("vendor/modules.txt").exists() {
        return Ok(());
    }
    go::run_download(before, &fetch.work)?;
    let proxy = go::run_download(after, &fetch.work)?;
    copy_tree(&Walk::new(&proxy), &fetch.target.join("go"))
}
