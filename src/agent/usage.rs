//! What a provider says that a call used, in any of the common APIs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Tokens, as the provider counted them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Tokens {
    /// All that the model read.
    pub input: u64,
    /// The part of that which came from a cache.
    pub cached: u64,
    /// All that it wrote, its reasoning included.
    pub output: u64,
}

/// Of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub tokens: Option<Tokens>,
    pub cost: Option<f64>,
}

impl Tokens {
    fn zip(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            cached: join(self.cached, other.cached),
            output: join(self.output, other.output),
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Usage {
    /// Takes in a reply, or one event of a streamed one. Events give running totals, each of some of the counts.
    pub fn hear(&mut self, reply: &Value) {
        if let Value::Array(events) = reply {
            return events.iter().for_each(|event| self.hear(event));
        }
        let places = ["/usage", "/response/usage", "/message/usage", "/usageMetadata"];
        let Some(usage) = places.iter().find_map(|place| reply.pointer(place).filter(|usage| usage.is_object())) else {
            return;
        };
        let count = |place: &&str| usage.pointer(place).and_then(Value::as_u64);
        let first = |places: &[&str]| places.iter().find_map(count);
        let sum = |places: &[&str]| places.iter().filter_map(count).fold(0, u64::saturating_add);
        let heard = Tokens {
            // Anthropic alone counts what was cached apart from the input.
            input: first(&["/prompt_tokens", "/promptTokenCount"])
                .unwrap_or_else(|| sum(&["/input_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"])),
            cached: first(&[
                "/prompt_tokens_details/cached_tokens",
                "/input_tokens_details/cached_tokens",
                "/cache_read_input_tokens",
                "/cachedContentTokenCount",
            ])
            .unwrap_or(0),
            output: first(&["/completion_tokens", "/output_tokens"])
                .unwrap_or_else(|| sum(&["/candidatesTokenCount", "/thoughtsTokenCount"])),
        };
        self.tokens = Some(self.tokens.unwrap_or_default().zip(heard, u64::max));
        self.cost = usage["cost"].as_f64().filter(|cost| (0.0..1e9).contains(cost)).or(self.cost);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_api_gives_the_same_tokens() {
        let replies = [
            json!({"usage": {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}}),
            json!([{"usage": null}, {"response": {"usage":
                {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}}}}]),
            json!([
                {"message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 60,
                    "cache_creation_input_tokens": 30, "output_tokens": 1}}},
                {"usage": {"output_tokens": 7}}
            ]),
            json!({"usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 60,
                "candidatesTokenCount": 3, "thoughtsTokenCount": 4}}),
        ];
        for reply in replies {
            let mut usage = Usage::default();
            usage.hear(&reply);
            assert_eq!(usage.tokens, Some(Tokens { input: 100, cached: 60, output: 7 }), "{reply}");
        }
    }
}
