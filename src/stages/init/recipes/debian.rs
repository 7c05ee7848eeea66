//! The recipe that leaves a Debian package's build to its packaging.

use super::{Project, Recipe, python};

/// Coverage needs the source's true paths, which Debian's flags for reproducible builds would change.
const SCRIPT: &str = "export DEB_BUILD_OPTIONS=\"nocheck nodoc parallel=$(nproc) reproducible=-all optimize=-lto\"\n\
                      export DEB_BUILD_PROFILES='nocheck nodoc noudeb'\n\
                      make -f debian/rules build-arch";

pub fn recipe(project: &Project) -> Option<Recipe> {
    let applies = project.is_debian && project.has("debian/rules") && !python::is_python(project);
    applies.then(|| Recipe {
        kind: "a Debian package, built by its own rules",
        language: project.language(),
        script: SCRIPT.into(),
        product: None,
        installation: None,
    })
}
