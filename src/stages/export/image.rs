//! The build context of an image that has what the cleanroom has, and pytest.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{Source, make_executable, put, put_executable};
use crate::{
    Error, Result,
    base::{error::IoContext, store, store::TREE_QUOTA, tree::Walk},
    original::executable,
    sandbox,
    sandbox::{ImageSource, paths},
    task::limits,
};

const DOCKERFILE: &str = include_str!("Dockerfile");
const USUAL_BASE: &str = "debian:13-slim";
const COMPILERS: &str = "gcc g++ libc6-dev make cmake pkg-config rustc cargo golang-go";

/// Whom an image is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// ProgramBench has one image for the solver and the tests alike.
    ProgramBench,
    HarborAgent,
    /// The verifier's image has the tests that lie beside its Dockerfile, and no original.
    HarborVerifier,
}

/// What the rest of an export needs to know of an image.
pub struct Image {
    /// The hashes of the original and its libraries, both as they were built and as they are in the image.
    pub original_hashes: BTreeSet<String>,
    pub warnings: Vec<String>,
}

/// The folder that the Dockerfile copies over the image's root.
struct Root(PathBuf);

impl Root {
    /// Where a path of the image is on the host.
    fn host_path(&self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches('/'))
    }

    /// Makes the folder `to` in the image, and fills it from the host's folder `from` if there is one.
    fn copy(&self, from: &Path, to: &str) -> Result<()> {
        let target = self.host_path(to);
        fs::create_dir_all(&target).infra_err(&self.0)?;
        if !from.exists() {
            return Ok(());
        }
        Walk::new(from)
            .copy_to(&target, TREE_QUOTA)
            .map_err(|fault| Error::of_tree(from, fault))
    }
}

/// The original's file in an image.
struct Original {
    path: String,
    /// A script must be readable to be run.
    is_script: bool,
}

/// Writes a Dockerfile and the files that it copies to `folder`.
pub fn write(source: &Source, role: Role, folder: &Path) -> Result<Image> {
    let root = Root(folder.join("root"));
    for (at, from) in &source.staging.spec(limits::BUILD_LIMITS).read_only {
        root.copy(from, at)?;
    }
    let is_script = executable::is_script(&source.task.executable())?;
    let original = match role {
        Role::ProgramBench => Some(add_for_programbench(source, &root, is_script)?),
        Role::HarborAgent => Some(add_for_harbor_agent(source, &root, is_script)?),
        Role::HarborVerifier => {
            // Git would not keep a folder with no file in it.
            put(&root.host_path(".keep"), "")?;
            None
        }
    };
    let mut original_hashes = hashes_as_built(source);
    if let Some(original) = &original {
        let path = root.host_path(&original.path);
        make_executable(&path)?;
        original_hashes.insert(store::digest_file(&path).infra_err(&path)?);
    }

    let (base, compilers) = base_for(source.task.toolchains()?);
    let covers = source.staging.hiding.covers();
    let hidden = covers.into_iter().map(|cover| cover.path).collect();
    let text = dockerfile(&base, compilers, original.as_ref()) + &removal_of(hidden);
    put(&folder.join("Dockerfile"), text)?;

    let mut warnings = Vec::new();
    if source.task.manifest.sandbox.image.as_ref() != Some(&base) {
        warnings.push(other_base_warning(source, role, &base));
    }
    if is_script {
        warnings.push("the original is a script, so a solver can read it in the image".into());
    }
    Ok(Image {
        original_hashes,
        warnings,
    })
}

/// The image to start from, and the compilers to install in it.
pub fn base_for(toolchains: ImageSource) -> (String, &'static str) {
    match toolchains {
        ImageSource::Named(name) => (name, ""),
        ImageSource::Unspecified => (USUAL_BASE.into(), COMPILERS),
        _ => (USUAL_BASE.into(), ""),
    }
}

fn workspace_executable() -> String {
    format!("{}/executable", paths::WORKSPACE)
}

/// Puts the docs and the original itself into the workspace.
fn add_for_programbench(source: &Source, root: &Root, is_script: bool) -> Result<Original> {
    let task = source.task;
    root.copy(&task.build_dir().join("docs"), paths::WORKSPACE)?;
    // An original that carries libraries needs its loader in the program's folder. The executable moves out of that
    // folder, since the tests make its path lead to the rewrite.
    let staged = source
        .staging
        .variant("exported", &task.executable(), true)?;
    root.copy(&staged, paths::PROGRAM)?;
    let path = workspace_executable();
    fs::rename(root.host_path(paths::EXECUTABLE), root.host_path(&path)).infra_err(&root.0)?;
    Ok(Original { path, is_script })
}

/// Lays the image out as a cleanroom is: the workspace has the docs and a launcher of the original.
fn add_for_harbor_agent(source: &Source, root: &Root, is_script: bool) -> Result<Original> {
    let docs = source.task.build_dir().join("docs");
    root.copy(&docs, paths::WORKSPACE)?;
    root.copy(&docs, paths::DOCS)?;
    if let Some(examples) = source.staging.examples(source.task)? {
        root.copy(&examples, paths::EXAMPLES)?;
    }
    let staged = if is_script {
        source.staging.original()?
    } else {
        source.staging.sealed_for_export()?
    };
    root.copy(&staged, paths::PROGRAM)?;
    put_executable(&root.host_path(&workspace_executable()), sandbox::LAUNCHER)?;
    Ok(Original {
        path: paths::EXECUTABLE.into(),
        is_script,
    })
}

fn hashes_as_built(source: &Source) -> BTreeSet<String> {
    let mut hashes = BTreeSet::new();
    hashes.insert(source.record.sha256.clone());
    hashes.insert(source.record.unstripped_sha256.clone());
    for library in source.staging.libraries.iter() {
        hashes.insert(store::digest_bytes(&library.bytes));
    }
    hashes
}

/// Fills in the template. An image with no original is the verifier's, and gets the tests.
fn dockerfile(base: &str, compilers: &str, original: Option<&Original>) -> String {
    let more_copies = match original {
        Some(_) => "",
        None => "COPY . /tests\n",
    };
    let protection = match original {
        Some(Original { path, is_script }) => {
            let mode = if *is_script { "555" } else { "111" };
            format!("chown root {path} && chmod {mode} {path}")
        }
        None => format!("chmod 700 /tests && mkdir {}", paths::PROGRAM),
    };
    DOCKERFILE
        .replace("@BASE@", base)
        .replace("@COMPILERS@", compilers)
        .replace("@MORE@", more_copies)
        .replace("@ROLE@", &protection)
}

/// The instruction that removes what a cleanroom hides. It comes last, as the others may need those tools.
pub fn removal_of(hidden: Vec<PathBuf>) -> String {
    if hidden.is_empty() {
        return String::new();
    }
    let mut argv = Vec::from(["rm", "-rf", "--"].map(String::from));
    for path in hidden {
        argv.push(path.to_string_lossy().into_owned());
    }
    // The exec form needs no shell, and so no quoting but JSON's.
    format!("RUN {}\n", serde_json::Value::from(argv))
}

fn other_base_warning(source: &Source, role: Role, base: &str) -> String {
    let system = &source.suite.manifest.environment.system;
    let setting = match role {
        Role::ProgramBench => "`--build-arg BASE=IMAGE`",
        Role::HarborAgent | Role::HarborVerifier => "`ARG BASE` in both Dockerfiles",
    };
    format!(
        "the image starts from {base}, and the suite was recorded on {system}; {setting} names another"
    )
}
