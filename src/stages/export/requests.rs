//! What exported tests need for a step that has more than plain pipes: our supervisor, and a request for it.

use std::{path::Path, time::Duration};

use clonejudge_testgen::{Bytes, Case, Reply, Status, Step};
use serde_json::{Value, json};

use super::{Source, put, put_executable};
use crate::{
    Result,
    base::{error::IoContext, store},
    original::runner::{step_request, time_to_draw, variables_of},
    sandbox::{
        Limits, SUPERVISOR, USER_ID, paths, protocol,
        protocol::{Policy, Request},
    },
    task::limits,
};

/// Writes a request and its expected reply for each such step of the case at `place`, which has `seconds` to run.
pub fn write(
    source: &Source,
    folder: &Path,
    place: usize,
    case: &Case,
    seconds: f64,
) -> Result<()> {
    let steps = case.input.steps.iter().zip(&case.expect.replies);
    for (number, (step, reply)) in steps.enumerate() {
        if step.scene.is_empty() {
            continue;
        }
        let path = folder.join(format!("{place}-{number}.request"));
        let mut frames = Vec::new();
        for request in [
            Request::Serve(policy(source, seconds)),
            round_of(source, case, step),
        ] {
            protocol::send(&mut frames, &request).infra_err(&path)?;
        }
        put(&path, frames)?;
        store::write_json(&path.with_extension("json"), &expectation(reply))?;
        let supervisor = folder.join("stage");
        if !supervisor.exists() {
            put_executable(&supervisor, SUPERVISOR)?;
        }
    }
    Ok(())
}

fn policy(source: &Source, seconds: f64) -> Policy {
    Policy {
        limits: Limits {
            time: Some(Duration::from_secs_f64(seconds)),
            ..limits::case_limits(source.task)
        },
        scratch: Vec::new(),
        cleared: Vec::new(),
        shared: None,
        holds_secret: false,
        user_id: USER_ID,
    }
}

/// The request to run one step of a case by itself.
fn round_of(source: &Source, case: &Case, step: &Step) -> Request {
    let suite_variables = &source.suite.manifest.environment.variables;
    let variables = variables_of(suite_variables, &case.input, step);
    Request::Round(vec![protocol::Case {
        steps: vec![step_request(
            paths::EXECUTABLE,
            variables,
            step,
            time_to_draw(source.suite),
        )],
        umask: case.input.umask,
        is_patient: true,
        ..protocol::Case::default()
    }])
}

/// A reply, in the form in which the exported supervisor prints one.
fn expectation(reply: &Reply) -> Value {
    let in_hex = |messages: &[Bytes]| {
        Vec::from_iter(messages.iter().map(|message| hex::encode(&message[..])))
    };
    let ending = match reply.status {
        Status::Signal(number) => format!("signal {number}"),
        Status::Exit(code) => format!("exit {code}"),
        other => other.to_string(),
    };
    json!({
        "ending": ending,
        "stdout": [hex::encode(&reply.stdout[..])],
        "stderr": [hex::encode(&reply.stderr[..])],
        "screens": in_hex(&reply.screens),
        "received": in_hex(&reply.received),
        "answers": in_hex(&reply.answers),
        "offset": reply.offset,
    })
}
