//! One row of a data set, whatever file it came from.

use std::collections::HashMap;

use serde_json::Value;

use super::literal;
use crate::{Error, Result};

/// The cells by their columns' names, in lower case.
pub struct Row(HashMap<String, Value>);

impl Row {
    pub fn of(value: Value) -> Result<Self> {
        let Value::Object(cells) = value else {
            return Err(Error::input(
                "it is not an object with a key for each column",
            ));
        };
        let cells = cells
            .into_iter()
            .map(|(name, cell)| (name.trim().to_lowercase(), cell));
        Ok(Self(cells.collect()))
    }

    /// A cell that must have some text.
    pub fn text(&self, column: &str) -> Result<&str> {
        match self.optional_text(column)? {
            "" => Err(Error::input(format!("`{column}` is missing or empty"))),
            text => Ok(text),
        }
    }

    /// A cell's text, which is empty if there is no such cell.
    pub fn optional_text(&self, column: &str) -> Result<&str> {
        match self.0.get(column) {
            Some(Value::String(text)) => Ok(text),
            Some(Value::Null) | None => Ok(""),
            Some(_) => Err(Error::input(format!("`{column}` is not text"))),
        }
    }

    /// Prose, which some rows hold as a JSON string within the string.
    pub fn prose(&self, column: &str) -> Result<String> {
        let text = self.optional_text(column)?;
        Ok(serde_json::from_str(text).unwrap_or_else(|_| text.to_owned()))
    }

    /// A list of strings: a real one, or one that is written out as JSON or Python would.
    pub fn list(&self, column: &str) -> Result<Vec<String>> {
        let list = match self.0.get(column) {
            None => return Err(Error::input(format!("`{column}` is missing"))),
            Some(Value::Null) => Ok(Vec::new()),
            Some(Value::String(text)) if text.trim().is_empty() => Ok(Vec::new()),
            Some(Value::String(text)) => {
                serde_json::from_str(text).or_else(|_| literal::list(text))
            }
            Some(other) => serde_json::from_value(other.clone()).map_err(|error| error.to_string()),
        };
        list.map_err(|reason| {
            Error::input(format!("`{column}` is not a list of strings: {reason}"))
        })
    }
}
