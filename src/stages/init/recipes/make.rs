//! The recipes for Make, and for the systems that write its files or stand in for it.

use super::{Installation, Project, Recipe, python};

/// The recipe for a build system that can install. `script` is given text to add to the command that takes the
/// prefix: either nothing, or a space and `prefix_option`.
fn installable(
    project: &Project,
    kind: &'static str,
    prefix_option: &str,
    script: impl Fn(&str) -> String,
    install: &str,
) -> Recipe {
    let installation = Installation {
        build: script(&format!(" {prefix_option}")),
        install: install.into(),
    };
    Recipe {
        kind,
        language: project.language(),
        script: script(""),
        product: None,
        installation: Some(installation),
    }
}

pub fn with_shipped_configure(project: &Project) -> Option<Recipe> {
    project.has("configure").then(|| autoconf(project, ""))
}

pub fn with_fresh_configure(project: &Project) -> Option<Recipe> {
    let can_generate = project.has("configure.ac") || project.has("configure.in");
    can_generate.then(|| autoconf(project, "autoreconf --force --install\n"))
}

/// `first` is the part of the script that comes ahead of `configure`.
fn autoconf(project: &Project, first: &str) -> Recipe {
    let script = |prefix: &str| format!("{first}./configure{prefix}\nmake -j\"$(nproc)\"");
    let install = "make install DESTDIR=$DESTDIR";
    let kind = "an Autoconf project";
    installable(project, kind, "--prefix=/assets", script, install)
}

pub fn with_makefile(project: &Project) -> Option<Recipe> {
    // A Python project's Makefile is for its developers, and may publish it.
    if python::is_python(project) {
        return None;
    }
    let has_makefile_in = |folder: &str| {
        ["GNUmakefile", "Makefile", "makefile"]
            .iter()
            .any(|name| project.has(&format!("{folder}{name}")))
    };
    let command = if has_makefile_in("") {
        "make"
    } else if has_makefile_in("src/") {
        "make -C src"
    } else {
        return None;
    };
    let script = |prefix: &str| format!("{command}{prefix}");
    let prefix = "prefix=/assets PREFIX=/assets";
    let install = format!("{command} install {prefix} DESTDIR=$DESTDIR");
    Some(installable(
        project,
        "a Make project",
        prefix,
        script,
        &install,
    ))
}

pub fn with_cmake(project: &Project) -> Option<Recipe> {
    if !project.has("CMakeLists.txt") {
        return None;
    }
    let script = |prefix: &str| {
        format!(
            "cmake -S . -B cmake-out -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF{prefix}\n\
             cmake --build cmake-out -j\"$(nproc)\""
        )
    };
    let prefix = "-DCMAKE_INSTALL_PREFIX=/assets";
    let install = "cmake --install cmake-out";
    Some(installable(
        project,
        "a CMake project",
        prefix,
        script,
        install,
    ))
}

pub fn with_meson(project: &Project) -> Option<Recipe> {
    if !project.has("meson.build") {
        return None;
    }
    let script = |prefix: &str| {
        format!(
            "meson setup meson-out --buildtype=release --default-library=static{prefix}\n\
             ninja -C meson-out"
        )
    };
    let install = "ninja -C meson-out install";
    Some(installable(
        project,
        "a Meson project",
        "--prefix=/assets",
        script,
        install,
    ))
}
