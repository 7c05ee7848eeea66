//! What a run keeps of a model's review of one submission.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Folder,
    score::{Score, Standing},
};
use crate::{
    Result,
    base::store::{self, FORMAT},
    stages::judge::Review,
};

const RECORD: &str = "review.json";

/// `RUN/<task>/review.json`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReviewRecord {
    /// The version of the format: 1.
    format: u32,
    /// The SHA-256 of the submission. The review stands only while that and the verdict stay the same.
    submission_sha256: Option<String>,
    /// The verdict that the reviewer was told.
    verdict: Standing,
    #[serde(flatten)]
    review: Review,
}

impl Folder {
    /// The stored review, if it is of the submission and the verdict that `score` has.
    pub fn review(&self, score: &Score) -> Option<Review> {
        let record: ReviewRecord = store::read_json(&self.file(&score.task, RECORD)).ok()?;
        let stands =
            record.submission_sha256 == score.submission_sha256 && record.verdict == score.verdict;
        stands.then_some(record.review)
    }

    pub fn store_review(&self, score: &Score, review: &Review) -> Result<()> {
        let path = self.file(&score.task, RECORD);
        if !store::is_record(&path, "caveat") {
            store::set_aside(&path)?;
        }
        self.draft(&path)?.commit(&ReviewRecord {
            format: FORMAT,
            submission_sha256: score.submission_sha256.clone(),
            verdict: score.verdict,
            review: review.clone(),
        })
    }
}
