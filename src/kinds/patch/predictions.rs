//! Reads a file of predictions, as SWE-bench Pro's script, swebench or evalscope writes one.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Deserializer, Value};

use crate::{Error, Result, base::text};

const MAX_FILE: u64 = 2 << 30;
/// Where each format has an instance's id, and then its patch. evalscope's files hold the real fix
/// too, as `patch` within their metadata, which must never be taken for the answer.
const PLACES: [(&str, &[&str]); 3] = [
    ("/instance_id", &["/model_patch", "/patch"]),
    (
        "/sample_score/sample_metadata/instance_id",
        &["/sample_score/score/extracted_prediction"],
    ),
    (
        "/metadata/instance_id",
        &["/model_output/choices/0/message/content"],
    ),
];

/// The patch for each id.
pub fn read(path: &Path) -> Result<BTreeMap<String, String>> {
    let text = text::read_keeping_line_ends(path, MAX_FILE)?;
    parse(&text).map_err(|error| error.within(path.display()))
}

fn parse(text: &str) -> Result<BTreeMap<String, String>> {
    let mut patches = BTreeMap::<String, String>::new();
    let mut count = 0;
    for document in Deserializer::from_str(text).into_iter() {
        let document =
            document.map_err(|error| Error::input(format!("not JSON or JSON Lines: {error}")))?;
        for prediction in predictions_in(document) {
            count += 1;
            let (id, patch) = id_and_patch(&prediction)
                .map_err(|error| error.within(format!("prediction {count}")))?;
            if patches
                .insert(id.into(), patch.into())
                .is_some_and(|earlier| earlier != patch)
            {
                let error = Error::input(format!("{id:.300} has two different patches"));
                return Err(error.remedy("give each attempt a file and a run of its own"));
            }
        }
    }
    if patches.is_empty() {
        return Err(Error::input("it has no predictions"));
    }
    Ok(patches)
}

/// A document is a prediction, a list of them, or an object with one for each id.
fn predictions_in(document: Value) -> Vec<Value> {
    let is_one = PLACES.iter().any(|(id, _)| document.pointer(id).is_some());
    match document {
        Value::Array(all) => all,
        Value::Object(by_id) if !is_one && by_id.values().all(Value::is_object) => {
            let with_id = |(id, mut prediction): (String, Value)| {
                if prediction["instance_id"].is_null() {
                    prediction["instance_id"] = id.into();
                }
                prediction
            };
            by_id.into_iter().map(with_id).collect()
        }
        one => vec![one],
    }
}

fn id_and_patch(prediction: &Value) -> Result<(&str, &str)> {
    for (id, places) in PLACES {
        let Some(id) = prediction.pointer(id).and_then(Value::as_str) else {
            continue;
        };
        return match places.iter().find_map(|place| prediction.pointer(place)) {
            Some(Value::String(patch)) => Ok((id, patch)),
            Some(Value::Null) => Ok((id, "")),
            _ => Err(Error::input(format!(
                "{id:.300} has no text at `{}`",
                places.join("` or `")
            ))),
        };
    }
    Err(Error::input("it has no `instance_id`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_gives_the_same_patches() {
        let files = [
            r#"[{"instance_id": "a", "patch": "mine", "prefix": "p"}, {"instance_id": "b", "patch": ""}]"#,
            r#"{"instance_id": "a", "patch": "real", "model_patch": "mine"}
               {"instance_id": "b", "model_patch": null}"#,
            r#"{"a": {"model_patch": "mine"}, "b": {"instance_id": "b", "model_patch": ""}}"#,
            r#"{"sample_score": {"sample_metadata": {"instance_id": "a", "patch": "real"}, "score": {"extracted_prediction": "mine"}}}
               {"metadata": {"instance_id": "b", "patch": "real"}, "model_output": {"choices": [{"message": {"content": ""}}]}}"#,
        ];
        let expected = BTreeMap::from([("a".into(), "mine".into()), ("b".into(), String::new())]);
        for file in files {
            assert_eq!(parse(file).unwrap(), expected, "{file}");
        }
    }

    #[test]
    fn what_is_doubtful_is_refused() {
        let twice = r#"[{"instance_id": "a", "patch": "1"}, {"instance_id": "a", "patch": "2"}]"#;
        let real_fix_alone = r#"{"metadata": {"instance_id": "a", "patch": "real"}}"#;
        for file in [
            "",
            "[]",
            "diff --git",
            r#"[{"patch": ""}]"#,
            twice,
            real_fix_alone,
        ] {
            assert!(parse(file).is_err(), "{file}");
        }
    }
}
