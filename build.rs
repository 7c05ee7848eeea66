//! Compiles the programs that run inside sandboxes, for the library to embed.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// A C program or library that uses no C library.
struct Bare {
    /// The name of its source file, without `.c`.
    source: &'static str,
    output: &'static str,
    /// How it is compiled and linked, besides [`BARE_FLAGS`].
    flags: &'static str,
}

/// These are built in order, and the marker links to the library before it.
const BARE: [Bare; 6] = [
    Bare {
        source: "dummy",
        output: "dummy",
        flags: "-fno-pie -no-pie -static",
    },
    Bare {
        source: "incidental",
        output: "libincidental.so",
        flags: "-fPIC -shared -Wl,-Bsymbolic",
    },
    Bare {
        source: "loader",
        output: "loader",
        flags: "-fPIE -static-pie -Wl,-z,nopack-relative-relocs",
    },
    Bare {
        source: "thief",
        output: "libthief.so",
        flags: "-fPIC -shared",
    },
    Bare {
        source: "library",
        output: "libmarker.so",
        flags: "-fPIC -shared -Wl,-soname,libmarker.so",
    },
    Bare {
        source: "marker",
        output: "marker",
        flags: "-fno-pie -no-pie -L. -Wl,--no-as-needed,-rpath,.:$ORIGIN -lmarker -lm",
    },
];
const BARE_FLAGS: &str = "-O2 -s -ffreestanding -nostdlib -fno-stack-protector -Wl,-z,noexecstack";

/// All that the embedded programs are compiled from.
const SOURCES: [&str; 8] = [
    "src/sandbox/guest/bare",
    "src/sandbox/guest/prober",
    "src/sandbox/guest/recorder",
    "src/sandbox/guest/supervisor",
    "src/sandbox/guest/launcher.rs",
    "src/sandbox/oom.rs",
    "src/sandbox/protocol.rs",
    "src/base/tree",
];

/// Names the C compiler for the embedded programs, where the main program has another. The wheel is
/// linked by Zig, which has no static glibc.
const GUEST_CC: &str = "CLONEJUDGE_GUEST_CC";

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    assert!(
        variable("CARGO_CFG_TARGET_OS") == "linux",
        "clonejudge runs on Linux only"
    );
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let project = PathBuf::from(variable("OUT_DIR")).join("embedded");
    let target = variable("TARGET");
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    println!("cargo::rerun-if-env-changed={GUEST_CC}");

    write_manifest(&root, &project);
    assert!(
        compile_rust(&root, &project, &target),
        "could not build the supervisor, which needs a static C library (libc6-dev or glibc-static)"
    );
    let embedded = project.join("target").join(target).join("release");
    println!(
        "cargo::rustc-env=CLONEJUDGE_EMBEDDED={}",
        embedded.display()
    );
    for program in &BARE {
        compile_bare(&root, &embedded, program);
    }
}

fn write_manifest(root: &Path, project: &Path) {
    // `cargo package` drops any folder that holds a Cargo.toml, so this one is stored under another
    // name.
    let template = root.join("src/sandbox/guest/manifest.toml");
    let template = fs::read_to_string(template).expect("the manifest is packaged");
    let root = root.to_str().expect("the source path is UTF-8");
    let quoted_root = root.replace('\\', r"\\").replace('"', "\\\"");
    let manifest = template.replace("@ROOT@", &quoted_root);
    fs::create_dir_all(project).expect("OUT_DIR is writable");
    fs::write(project.join("Cargo.toml"), manifest).expect("OUT_DIR is writable");
}

/// Builds the Rust programs, and says whether that succeeded.
///
/// The outer build has fetched every crate needed, though not at the locked versions unless it was
/// locked too. So the locked versions are tried first, then any that are at hand, then the network.
fn compile_rust(root: &Path, project: &Path, target: &str) -> bool {
    let build_offline = || succeeds(cargo_build(project, target).arg("--offline"));
    let lock = project.join("Cargo.lock");
    if fs::copy(root.join("Cargo.lock"), &lock).is_ok() && build_offline() {
        return true;
    }
    let _ = fs::remove_file(&lock);
    build_offline() || succeeds(&mut cargo_build(project, target))
}

fn cargo_build(project: &Path, target: &str) -> Command {
    let static_linking = "-Ctarget-feature=+crt-static\x1f-Crelocation-model=static";
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .current_dir(project)
        .args(["build", "--release", "--target", target])
        .args(["--target-dir", "target"])
        .env("CARGO_ENCODED_RUSTFLAGS", static_linking)
        // A shared build folder is locked by the outer cargo, and its lints are not for this build.
        .env("CARGO_BUILD_BUILD_DIR", project.join("target"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stdout(std::io::stderr());
    if let Some(compiler) = env::var_os(GUEST_CC) {
        let target = target.to_uppercase().replace('-', "_");
        cargo.env(format!("CARGO_TARGET_{target}_LINKER"), compiler);
    }
    cargo
}

fn compile_bare(root: &Path, folder: &Path, program: &Bare) {
    let name = program.source;
    // Only the compiler is taken from `cc`: flags meant for ordinary programs would break these.
    let usual = || cc::Build::new().get_compiler().path().into();
    let mut compiler = Command::new(env::var_os(GUEST_CC).unwrap_or_else(usual));
    compiler
        .current_dir(folder)
        .arg(root.join(format!("src/sandbox/guest/bare/{name}.c")))
        .args(["-o", program.output])
        .args(BARE_FLAGS.split(' '))
        .args(program.flags.split(' '));
    assert!(succeeds(&mut compiler), "could not build {name}.c");
}

fn succeeds(command: &mut Command) -> bool {
    command.status().is_ok_and(|status| status.success())
}
