//! Any other language. Its programs are built and judged, but neither measured nor mutated.

use super::{
    Description, c,
    instrumentation::{Instrumentation, Toolchain, Variant},
};

pub static DESCRIPTION: Description = Description {
    endings: &[],
    programbench_name: "other",
    may_be_script: true,
    leaves_source_paths: false,
    has_sanitizers: false,
    compile_loose_files: None,
    package_manager: None,
    shared_cache: None,
    // No variant is ever built, so C's flags and coverage tool go unused.
    instrumentation: Instrumentation {
        probed_tools: &["cc", "c++", "rustc", "go"],
        cannot_build,
        ..c::INSTRUMENTATION
    },
    coverage_tool: c::GCOV,
    dialect_for_ending: |_| None,
};

fn cannot_build(_: Variant, _: &Toolchain) -> Option<String> {
    Some("coverage is measured for C, C++, Rust and Go only".into())
}
