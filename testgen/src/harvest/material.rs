//! What there is to learn from, besides a program's own help.

use std::sync::Arc;

use super::Grammar;
use crate::{Bytes, Input, Provenance, Start};

/// A named piece of content.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Document {
    /// The document's file name, with no folder.
    pub name: String,
    /// The document's bytes.
    pub content: Bytes,
    /// The path of the file that the document is, or was found in, for a case's provenance.
    pub found_in: Option<String>,
}

impl Document {
    /// A document from its parts.
    pub fn new(name: impl Into<String>, content: impl Into<Bytes>) -> Self {
        Self {
            name: name.into(),
            content: content.into(),
            found_in: None,
        }
    }

    /// The provenance of an input that gives this document to the program.
    pub(crate) fn provenance(&self) -> Provenance {
        match &self.found_in {
            Some(file) => Provenance::new(Start::Sample, Some(file.clone())),
            None => Provenance::default(),
        }
    }
}

/// One call of the program that the project's own tests make.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The call's arguments, input, variables and files.
    pub input: Input,
    /// The path of the test, if that is known.
    pub found_in: Option<String>,
}

impl Call {
    /// A call from its parts.
    pub fn new(input: Input, found_in: Option<String>) -> Self {
        Self { input, found_in }
    }
}

/// What there is to learn from, besides the program's own help.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Material {
    /// What the docs call the program in their examples.
    pub names: Vec<String>,
    /// Manuals: plain text, Markdown or man pages.
    pub docs: Vec<Document>,
    /// Contents that the program may take as input. The likeliest come first.
    pub samples: Vec<Document>,
    /// The calls that the project's own tests make, whole.
    pub calls: Vec<Call>,
    /// The program's own tests: scripts, and lists of records. Only their inputs are used.
    pub tests: Vec<Document>,
    /// The absolute paths of files and folders that every run can read.
    pub assets: Vec<String>,
    /// The strings in the program's source that look like names. An interpreter is asked which of them it knows.
    pub quoted_names: Vec<String>,
    /// The parser for the language of the samples, if there is one.
    pub grammar: Option<Arc<dyn Grammar>>,
    /// The arguments that each step of a generated input starts with.
    pub fixed_args: Vec<Bytes>,
}
