//! Remembers the candidates that were dropped, so that the next harvest need not run them again.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Dropped, Options};
use crate::{
    Result,
    base::{
        error::IoContext,
        store::{self, FORMAT, FileDraft},
    },
};

pub struct Ledger {
    folder: PathBuf,
    /// A digest of the options that have a say in what is dropped.
    settings: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    settings: String,
    dropped: Dropped,
}

impl Ledger {
    pub fn in_folder(own_folder: &Path, options: &Options) -> Self {
        let model = options.model.as_ref().map(|model| &model.name);
        let settings = store::digest(&(
            env!("CARGO_PKG_VERSION"),
            (&options.test, options.results, options.timeout),
            (&options.setup, options.setup_network, options.fetch),
            (&options.image, options.verify.rounds, model),
        ));
        Self {
            folder: own_folder.join("dropped"),
            settings,
        }
    }

    /// `issue` is the text of the commit's issue, which becomes its statement.
    pub fn find(&self, commit: &str, issue: Option<&str>) -> Option<Dropped> {
        let record: Record = store::read_json(&self.file(commit)).ok()?;
        (record.settings == self.settings_with(issue)).then_some(record.dropped)
    }

    pub fn add(&self, dropped: &Dropped, issue: Option<&str>) -> Result<()> {
        fs::create_dir_all(&self.folder).infra_err(&self.folder)?;
        let record = Record {
            format: FORMAT,
            settings: self.settings_with(issue),
            dropped: dropped.clone(),
        };
        FileDraft::begin(&self.file(&dropped.commit))?.commit(&record)
    }

    fn settings_with(&self, issue: Option<&str>) -> String {
        store::digest(&(&self.settings, issue))
    }

    fn file(&self, commit: &str) -> PathBuf {
        self.folder.join(format!("{commit}.json"))
    }
}
