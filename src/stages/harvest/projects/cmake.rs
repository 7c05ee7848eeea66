//! C and C++ projects that CMake builds and CTest tests. Their libraries must be among the toolchains.

use super::{Project, Recipe};
use crate::stages::patch::Results;

/// The build lies outside the repository, so that none of it gets into a patch.
const SETUP: &str = r#"cmake -S . -B ~/build -DBUILD_TESTING=ON
cmake --build ~/build --parallel "$(nproc)" || true
"#;
/// No test is run unless all is built, since an earlier build's program would pass in its place.
const COMMAND: &str = r#"cmake -S . -B ~/build &&
    cmake --build ~/build --parallel "$(nproc)" &&
    ctest --test-dir ~/build --output-on-failure --output-junit "$CLONEJUDGE_JUNIT"
"#;

pub const PROJECT: Project = Project {
    languages: &["c", "cpp"],
    marker: Some("CMakeLists.txt"),
    tool: "ctest",
    version: "",
    manifests: &[],
    fetch: |_| Ok(()),
    recipe: |_| Recipe {
        setup: Some(SETUP),
        ..Recipe::new(COMMAND, Results::Junit)
    },
};
