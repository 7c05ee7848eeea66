//! A day of the calendar.

use std::{fmt, str::FromStr};

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Error, Result};

/// A day, written as `2026-05-31`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Date(String);

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse::<NaiveDate>().map(|day| day.to_string()) {
            Ok(day) if day == text.trim() && day.len() == 10 => Ok(Self(day)),
            _ => Err(Error::input("expected a date such as 2026-05-31")),
        }
    }
}

/// TOML has dates of its own, so the quotes may be left out.
impl<'de> Deserialize<'de> for Date {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_date_is_a_real_day_with_or_without_quotes() {
        let read = |value: &str| toml::from_str::<BTreeMap<String, Date>>(&format!("a = {value}"));
        assert_eq!(read("2026-05-31").unwrap(), read("'2026-05-31'").unwrap());
        for wrong in ["'2026-02-30'", "'31.5.2026'", "'26-05-31'", "2026"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }
}
