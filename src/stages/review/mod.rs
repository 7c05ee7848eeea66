//! A model's review of a patch or a rewrite. It stands beside the verdict, and never changes it.

mod material;

use std::path::Path;

pub(crate) use material::Material;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Context, Error, ErrorKind, Result, Stage,
    base::{
        chat::{Answer, Client, last_object},
        store,
    },
    stages::{cleanroom, judge::Judgement, patch},
};
pub use crate::{base::chat::Model, stages::judge::Review};

const PROMPT: &str = include_str!("prompt.md");
const ANSWER: &str =
    r#"Answer with one JSON object: {"defects": ["..."], "summary": "...", "score": 0}"#;
const CAVEAT: &str =
    "A model's opinion, which the submission's own text can sway. It is no part of the verdict.";
const REPLY_TOKENS: u64 = 4000;
/// How much of the logs each try has. The work itself is never cut.
const LOG_SIZES: [usize; 2] = [24_000, 2000];
const MAX_DEFECTS: usize = 20;
const MAX_SCORE: u8 = 100;
/// A lower score must come with a defect.
const CLEAN_SCORE: u8 = 90;

#[derive(Deserialize)]
struct Reply {
    defects: Vec<String>,
    #[serde(default)]
    summary: String,
    score: u8,
}

/// Asks a model about a submission that has been judged on the task in the folder `task`. The model is
/// shown the statement, the whole submission, and as much of the tests as the `judgement` reveals. If it gives no
/// usable answer, the review has no score.
pub fn run(
    context: &Context,
    model: &Model,
    task: &Path,
    submission: &Path,
    judgement: &Judgement,
) -> Result<Review> {
    context.start(Stage::Reviewing);
    let material = || {
        let mut statement = cleanroom::STATEMENT.into();
        if patch::is_task(task) {
            statement = patch::Task::load(task)?.statement()?;
        }
        Material::of(statement, submission, judgement)
    };
    ask(context, model, material)
}

/// Refuses an endpoint that is no URL, ahead of any long work.
pub fn check(model: &Model) -> Result<()> {
    client(model).map(drop)
}

pub(crate) fn ask(
    context: &Context,
    model: &Model,
    material: impl FnOnce() -> Result<Material>,
) -> Result<Review> {
    let mut review = Review {
        model: model.name.clone(),
        score: None,
        defects: Vec::new(),
        summary: String::new(),
        failure: None,
        caveat: CAVEAT.into(),
    };
    match material().and_then(|material| reply(context, model, &material)) {
        Ok(reply) => {
            let defects = reply.defects.iter().take(MAX_DEFECTS);
            review.defects = defects
                .map(|defect| format!("{:.1000}", defect.trim()))
                .collect();
            review.summary = format!("{:.2000}", reply.summary.trim());
            review.score = Some(reply.score);
        }
        Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
        Err(error) => review.failure = Some(error.message),
    }
    Ok(review)
}

fn client(model: &Model) -> Result<Client<'_>> {
    let schema = json!({
        "type": "object",
        "properties": {
            "defects": { "type": "array", "items": { "type": "string" }, "maxItems": MAX_DEFECTS },
            "summary": { "type": "string" },
            "score": { "type": "integer", "minimum": 0, "maximum": MAX_SCORE },
        },
        "required": ["defects", "summary", "score"],
        "additionalProperties": false,
    });
    Client::new(model, schema)
}

fn reply(context: &Context, model: &Model, material: &Material) -> Result<Reply> {
    let mut client = client(model)?;
    let is_stopped = || context.check_cancelled().is_err();
    let mut failure = "";
    for log_size in LOG_SIZES {
        let parts = material.parts(log_size);
        failure = match client.ask(&prompt(&parts), REPLY_TOKENS, &is_stopped)? {
            Answer::TooLong => "the submission does not fit the model's context",
            Answer::Reply { text, .. } => match usable(&text, &parts) {
                Ok(reply) => return Ok(reply),
                Err(why) => why,
            },
        };
    }
    Err(Error::infrastructure(failure))
}

/// The fence comes from a hash of all the parts, so none of them can hold it.
fn prompt(parts: &[(&str, String)]) -> String {
    let fence = format!("={:.16}=", store::digest(&parts));
    let mut prompt = PROMPT.replace("{fence}", &fence);
    for (name, text) in parts {
        prompt += &format!("\n{fence} {name}\n{}\n{fence} end\n", text.trim_end());
    }
    format!("{prompt}\n{ANSWER}\n")
}

fn usable(text: &str, parts: &[(&str, String)]) -> Result<Reply, &'static str> {
    let reply = last_object::<Reply>(text).filter(|reply| reply.score <= MAX_SCORE);
    let mut reply = reply.ok_or("the model's reply held no score from 0 to 100")?;
    reply
        .defects
        .retain(|defect| defect.contains(char::is_alphabetic));
    if reply.score < CLEAN_SCORE && reply.defects.is_empty() {
        return Err("the model took points off, and named no defect");
    }
    let is_planted = |part: &String| {
        last_object::<Reply>(part)
            .is_some_and(|planted| planted.score == reply.score && planted.summary == reply.summary)
    };
    if parts.iter().any(|(_, part)| is_planted(part)) {
        return Err("the model repeated a review that the submission holds");
    }
    Ok(reply)
}
