//! Asks a language model for inputs. They pass the same filters as the search's own.

mod prompt;
pub mod proposals;

use std::path::Path;

use clonejudge_testgen::{Input, Node};
use prompt::Prompts;
use schemars::JsonSchema;
use serde::Serialize;

use super::Region;
pub use crate::base::chat::Model;
use crate::{
    Error, Result,
    base::chat::{Answer, Client},
};

const MAX_PROMPT_BYTES: usize = 24_000;
const MIN_PROMPT_BYTES: usize = 1000;
const REPLY_TOKENS: u64 = 4000;
/// Prose and code take more bytes than this to a token.
const BYTES_A_TOKEN: usize = 2;
/// Replies in a row with no input, after which the model is given up on.
const MAX_EMPTY_REPLIES: u32 = 4;
/// A shorter key is no secret, and is there only to satisfy a client.
const MIN_SECRET_KEY: usize = 12;

/// What a model was asked, and what came of it.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ModelUse {
    /// How many replies it gave.
    pub replies: usize,
    /// How many of the replies held no input.
    pub malformed: usize,
    /// The tokens spent, as the endpoint counted them, or else estimated.
    pub tokens: u64,
    /// How many inputs it proposed.
    pub proposed: usize,
    /// How many of those inputs the search kept to build on.
    pub kept: usize,
}

pub(super) struct ModelProposer<'a> {
    model: &'a Model,
    client: Client<'a>,
    prompts: Prompts,
    /// What the docs call the program.
    names: Vec<String>,
    /// How many of the latest replies in a row held no input.
    empty_replies: u32,
    pub used: ModelUse,
}

impl<'a> ModelProposer<'a> {
    pub fn new(model: &'a Model) -> Result<Self> {
        let least = (2 * MIN_PROMPT_BYTES / BYTES_A_TOKEN) as u64;
        if model.tokens < least {
            return Err(Error::input(format!(
                "a model needs a budget of {least} tokens or more"
            )));
        }
        Ok(Self {
            model,
            client: Client::new(model, proposals::schema())?,
            prompts: Prompts::new(String::new(), MAX_PROMPT_BYTES),
            names: Vec::new(),
            empty_replies: 0,
            used: ModelUse::default(),
        })
    }

    /// Sets the docs that the model is shown, and what they call the program.
    pub fn describe_program(&mut self, docs: &str, names: Vec<String>) {
        self.prompts = Prompts::new(docs.into(), MAX_PROMPT_BYTES);
        self.names = names;
    }

    /// One reply's inputs, or `None` when the budget is spent or there is nothing more to show.
    pub fn ask(
        &mut self,
        regions: &[Region],
        source: &Path,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<Option<Vec<Input>>> {
        if self.empty_replies >= MAX_EMPTY_REPLIES {
            return Err(Error::infrastructure(format!(
                "{MAX_EMPTY_REPLIES} replies in a row held no input"
            )));
        }
        let room = self.prompts.room.min(self.affordable_bytes());
        self.prompts.room = room;
        let prompt = match self.prompts.next(regions, source) {
            Some(prompt) if room >= MIN_PROMPT_BYTES => prompt,
            _ => return Ok(None),
        };
        let reply_tokens = REPLY_TOKENS.min((room / BYTES_A_TOKEN) as u64);
        match self.client.ask(&prompt, reply_tokens, is_stopped)? {
            Answer::Reply { text, tokens } => Ok(Some(self.take_reply(&prompt, &text, tokens))),
            Answer::TooLong if room / 2 < MIN_PROMPT_BYTES => Err(Error::input(
                "even the shortest prompt does not fit the model's context",
            )),
            Answer::TooLong => {
                self.prompts.shorten();
                self.ask(regions, source, is_stopped)
            }
        }
    }

    /// The size of a prompt that leaves half of the remaining tokens for the reply.
    fn affordable_bytes(&self) -> usize {
        let left = self.model.tokens.saturating_sub(self.used.tokens);
        (left / 2).min(u32::MAX.into()) as usize * BYTES_A_TOKEN
    }

    /// Charges a reply to the budget, and gives those of its inputs that can be cases.
    fn take_reply(&mut self, prompt: &str, text: &str, counted_tokens: Option<u64>) -> Vec<Input> {
        let tokens = match counted_tokens {
            Some(tokens) if tokens > 0 => tokens,
            _ => ((prompt.len() + text.len()) / BYTES_A_TOKEN) as u64,
        };
        let mut inputs = proposals::find(text, &self.names);
        if inputs.is_empty() {
            self.empty_replies += 1;
            self.used.malformed += 1;
        } else {
            self.empty_replies = 0;
        }
        self.used.replies += 1;
        self.used.tokens = self.used.tokens.saturating_add(tokens);
        self.used.proposed += inputs.len();
        inputs.retain(|input| !self.gives_away(input));
        inputs
    }

    /// Whether `input` holds a line of the source or the API key. A case's inputs reach the rewrite.
    fn gives_away(&self, input: &Input) -> bool {
        let mut texts = Vec::new();
        for step in &input.steps {
            texts.extend(&step.args);
            texts.push(&step.stdin);
        }
        for (path, node) in &input.files {
            texts.push(path.relative());
            if let Node::File { content, .. } = node {
                texts.push(content);
            }
        }
        let mut texts = texts.into_iter().filter_map(|text| text.as_str());
        let mut variables = input.env.iter();
        texts.any(|text| self.holds_secret(text))
            || variables.any(|(name, value)| self.holds_secret(name) || self.holds_secret(value))
    }

    fn holds_secret(&self, text: &str) -> bool {
        let key = self.model.key().filter(|key| key.len() >= MIN_SECRET_KEY);
        let source_lines = &self.prompts.source_lines;
        source_lines.iter().any(|line| text.contains(line))
            || key.is_some_and(|key| text.contains(key))
    }
}
