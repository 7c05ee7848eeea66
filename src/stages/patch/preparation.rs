//! Gets a task's environment ready. A set-up that is run only once is run here, and kept.

use super::{
    checkout::{Checkout, SNAPSHOT},
    environment::{Environment, Purpose, Settings, Snapshot},
};
use crate::{
    Context, Error, Result, Stage,
    base::store::{self, LruCache, Scratch, TREE_QUOTA},
    sandbox::Template,
    task::patch::PatchTask,
};

const SNAPSHOTS: LruCache = LruCache {
    name: "setups",
    entries: 1000,
    bytes: 16 << 30,
};

/// This may pull or build an image, and run the task's set-up.
pub fn prepare(context: &Context, task: &PatchTask, settings: &Settings) -> Result<Environment> {
    let mut environment = Environment::new(context, task, settings)?;
    if !task.manifest.repository.has_snapshot() {
        return Ok(environment);
    }
    let digest = digest_of_setup(&environment)?;
    match environment.image() {
        Some(image) => {
            let set_up = match image.set_up_as(&digest)? {
                Some(kept) => kept,
                None => set_up_image(&environment, &image, &digest)?,
            };
            environment.start_from(set_up);
        }
        None => {
            let snapshot = match SNAPSHOTS.take(&digest) {
                Some((held, ())) => Snapshot::Cached(held),
                None => set_up_files(&environment, &digest)?,
            };
            environment.snapshot = Some(snapshot.into());
        }
    }
    Ok(environment)
}

/// What a script prints in a sandbox of the task's, with no repository and no set-up. There is nothing if it fails.
pub fn probe(context: &Context, task: &PatchTask, script: &str) -> Result<Option<String>> {
    let environment = Environment::new(context, task, &Settings::default())?;
    let mut checkout = Checkout::bare(&environment, Purpose::Chores)?;
    let done = checkout.try_step(&["sh", "-c", script], &[])?;
    let printed = String::from_utf8_lossy(&done.stdout);
    Ok(done.succeeded().then(|| printed.trim().into()))
}

/// A digest of all that decides what the set-up makes.
fn digest_of_setup(environment: &Environment) -> Result<String> {
    let manifest = &environment.task.manifest;
    let repository = &manifest.repository;
    let toolchains = match environment.image() {
        Some(image) => image.id.clone(),
        None => environment.fingerprint()?,
    };
    Ok(store::digest(&(
        toolchains,
        environment.task.base_digests()?,
        (&repository.base, &repository.in_image),
        (&repository.setup, repository.network),
        (&manifest.sandbox.env, &manifest.sandbox.hide),
    )))
}

fn set_up_image(environment: &Environment, image: &Template, digest: &str) -> Result<Template> {
    environment.context.start(Stage::Preparing);
    let mut container = environment.start_writable(image, Purpose::Setup)?;
    let mut checkout = Checkout::around(environment, container.sandbox);
    checkout.make_ready()?;
    checkout.set_up(environment)?;
    checkout.step(&["rm", "-rf", &checkout.own_folder.clone()])?;
    container.sandbox = checkout.sandbox;
    container.keep_as_set_up(digest)
}

fn set_up_files(environment: &Environment, digest: &str) -> Result<Snapshot> {
    environment.context.start(Stage::Preparing);
    let mut checkout = Checkout::open(environment, Purpose::Setup)?;
    let scratch = Scratch::new()?;
    let tree = scratch.folder("tree")?;
    for (name, place) in SNAPSHOT {
        let copied = checkout
            .sandbox
            .get(place, false, &tree.join(name), TREE_QUOTA)?;
        copied.map_err(|reason| {
            Error::infrastructure(format!("cannot keep what `setup` has made: {reason}"))
        })?;
    }
    SNAPSHOTS.offer(digest, &tree, &());
    Ok(Snapshot::Passing(scratch))
}
