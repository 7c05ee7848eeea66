//! Has a model write a statement from a commit's diff.

use serde::Deserialize;
use serde_json::json;

use super::{Model, Options};
use crate::{
    Context, Result,
    base::chat::{Answer, Client, last_object},
    stages::patch::{StatementSource, sources::Change},
};

const PROMPT: &str = include_str!("specification.md");
const INFORMAL: &str = "Write it as a user would report it, in one to six informal sentences: what they did, what \
happened, and what should happen.";
const EXACT: &str = "Write an exact specification: a short paragraph, and then a list of requirements. The tests pin \
the public names and texts that are listed below, so give each of them exactly.";
const REPLY_TOKENS: u64 = 4000;
const ATTEMPTS: usize = 2;
const MIN_WORDS: usize = 5;

#[derive(Deserialize)]
struct Reply {
    statement: String,
}

/// What the model is shown.
pub struct Material<'a> {
    /// The commit's message, or its issue.
    pub text: &'a str,
    /// The public names and texts that the tests pin.
    pub interface: &'a str,
    pub fix: &'a [Change],
    pub tests: &'a [Change],
}

fn client(model: &Model) -> Result<Client<'_>> {
    let schema = json!({
        "type": "object",
        "properties": { "statement": { "type": "string" } },
        "required": ["statement"],
        "additionalProperties": false,
    });
    Client::new(model, schema)
}

/// Refuses an endpoint that is no URL, ahead of any long work.
pub fn check(options: &Options) -> Result<()> {
    options.model.as_ref().map(client).transpose().map(drop)
}

/// The inner error says why the model gave no statement.
pub fn write(
    context: &Context,
    model: &Model,
    material: &Material,
) -> Result<Result<(String, StatementSource), &'static str>> {
    let (style, source) = match material.interface {
        "" => (INFORMAL, StatementSource::InformalSpec),
        _ => (EXACT, StatementSource::ExactSpec),
    };
    let prompt = format!(
        "{}\n# What its author said\n\n{}{}\n\n# The change\n\n{}\n# Its tests\n\n{}",
        PROMPT.replace("{style}", style),
        material.text,
        material.interface,
        diff(material.fix),
        diff(material.tests)
    );
    let mut client = client(model)?;
    let is_stopped = || context.check_cancelled().is_err();
    for _ in 0..ATTEMPTS {
        let Answer::Reply { text, .. } = client.ask(&prompt, REPLY_TOKENS, &is_stopped)? else {
            return Ok(Err("the change does not fit the model's context"));
        };
        if let Some(Reply { statement }) = last_object(&text)
            && statement.split_whitespace().count() >= MIN_WORDS
        {
            return Ok(Ok((statement, source)));
        }
    }
    Ok(Err("the model's replies held no statement"))
}

fn diff(files: &[Change]) -> String {
    files.iter().map(Change::unified_diff).collect()
}
