//! Compiles once what every submission in a language would compile again, such as Go's standard library.
//!
//! Only a script of ours fills such a cache, in a sandbox with no submission in it, and builds see it read-only. So no
//! submission can affect another.

use std::sync::{Mutex, PoisonError};

use super::builds::Builds;
use crate::{
    Result,
    base::{
        store::{self, Held, LruCache, Scratch, TREE_QUOTA},
        tree::Walk,
    },
    original::language::{self, SharedCache},
    sandbox::{Invocation, Sandbox, Spec},
    task::limits,
};

const CACHE: LruCache = LruCache {
    name: "compiled",
    entries: 8,
    bytes: 2 << 30,
};
/// Where a cache is, inside.
const PLACE: &str = "/.compiled";

/// A cache that one build is shown.
pub struct Shown {
    recipe: &'static SharedCache,
    held: Held,
}

impl Shown {
    /// The cache for a language that the submission has files of. It is filled if need be. A build works without it,
    /// so only a cancellation is an error.
    pub fn for_submission(builds: &Builds, submission: &Walk) -> Result<Option<Self>> {
        let Some(recipe) = recipe_for(submission) else {
            return Ok(None);
        };
        // The toolchains are in the key as the task shows them, so a cache has nothing that the task hides.
        let key = store::digest(&(builds.staging.toolchains_digest(), recipe.fill));
        let take = || {
            CACHE
                .take::<()>(&key)
                .map(|(held, ())| Self { recipe, held })
        };
        if let Some(shown) = take() {
            return Ok(Some(shown));
        }
        // Builds that start together wait for one filling.
        static FILLING: Mutex<()> = Mutex::new(());
        let _alone = FILLING.lock().unwrap_or_else(PoisonError::into_inner);
        if take().is_none()
            && let Err(error) = fill(builds, recipe, &key)
        {
            builds.context.check_cancelled()?;
            tracing::warn!(%error, "a compiler's cache was not filled");
        }
        Ok(take())
    }

    pub fn add_to(&self, spec: &mut Spec) {
        spec.read_only.push((PLACE.into(), self.held.tree()));
    }

    /// If the script fails, the build compiles what it lacks.
    pub fn adopt(&self, builds: &Builds, sandbox: &mut Sandbox) -> Result<()> {
        sandbox.capture(script(builds, self.recipe.adopt)).map(drop)
    }
}

fn recipe_for(submission: &Walk) -> Option<&'static SharedCache> {
    let mut recipe = None;
    let _ = submission.each(|entry, _| {
        let language = language::language_of(&entry.relative().to_string_lossy());
        recipe = recipe.or(language::describe(language).shared_cache.as_ref());
        Ok(())
    });
    recipe
}

fn fill(builds: &Builds, recipe: &SharedCache, key: &str) -> Result<()> {
    let mut spec = builds.staging.spec(limits::BUILD_LIMITS);
    spec.scratch.push(PLACE);
    let engine = builds.staging.engine.cancelled_with(builds.context);
    let mut sandbox = engine.start(&spec)?;
    if !sandbox.capture(script(builds, recipe.fill))?.succeeded() {
        return Ok(());
    }
    let scratch = Scratch::new()?;
    let filled = scratch.folder("filled")?;
    if sandbox.get(PLACE, false, &filled, TREE_QUOTA)?.is_ok() {
        CACHE.offer(key, &filled, &());
    }
    Ok(())
}

fn script(builds: &Builds, text: &str) -> Invocation {
    let argv = ["sh", "-c", text, "sh", PLACE];
    builds.staging.engine.invocation(argv, "/tmp")
}
