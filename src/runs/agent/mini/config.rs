//! What mini-swe-agent is told: our wording, which a user's configuration may replace, and what it
//! may not.

use std::{ffi::OsStr, path::Path};

use serde_json::{Value, json};

use super::keys;
use crate::{
    Error, Result,
    base::store,
    runs::agent::{Options, Price, Protocol, attempt::Job},
};

/// The name of `environment.sh` on the `PATH`. A whole path would meet a shell unquoted.
pub const ENVIRONMENT: &str = "clonejudge-environment";
/// Added to mini-swe-agent's own time limit for a command, so that the cleanroom stops the
/// command first, and can still give its output.
const GRACE_SECONDS: u64 = 30;
const MAX_FILE: u64 = 16 << 20;
const SHELL: [&str; 3] = [
    "sh",
    "-c",
    r#"command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0""#,
];

const BY_TOOL: &str = "Give commands by calling the `bash` tool, at least once in every reply.";
const BY_TEXT: &str = "Give exactly one command in every reply, in a block like this one:

```mswea_bash_command
ls
```";
const TO_FINISH: &str = "When you are done, give the command `echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT` on its own. \
Nothing can be changed after that.";
const OBSERVATION: &str = "\
{% if output.exception_info %}{{ output.exception_info }}
{% endif %}Exit status: {{ output.returncode }}
{% if output.output | length <= 16000 %}{{ output.output }}{% else %}{{ output.output[:8000] }}
[{{ output.output | length - 16000 }} characters are left out here. Send long output to a file, and read it in parts.]
{{ output.output[-8000:] }}{% endif %}";

/// The fixed settings that differ from one task to another.
#[derive(Default)]
pub struct Assignment<'a> {
    statement: &'a str,
    directory: &'a str,
    steps: u64,
    /// The time limit of a command.
    seconds: u64,
}

impl<'a> Assignment<'a> {
    pub fn of(job: &Job<'a>) -> Self {
        Self {
            statement: job.statement,
            directory: job.workspace.directory(),
            steps: job.limits.steps.get(),
            seconds: job.limits.timeout.as_secs(),
        }
    }
}

/// LiteLLM needs a provider's name ahead of the model's, and most endpoints speak OpenAI's API.
pub fn model(options: &Options) -> String {
    let name = options.model.clone().unwrap_or_default();
    if options.endpoint.is_some() && !name.contains('/') {
        format!("openai/{name}")
    } else {
        name
    }
}

/// The defaults, which a user's configuration may replace.
pub fn usual(job: &Job, protocol: Protocol) -> Value {
    let (how, model_class) = match protocol {
        Protocol::Text => (BY_TEXT, "litellm_textbased"),
        Protocol::Tools => (BY_TOOL, "litellm"),
    };
    let system = format!(
        "You are a programmer at a Linux shell, working alone.\n\n{how}\n\nEach command starts in {}, in a new \
shell with no input, and is stopped after {} seconds. Files and background processes stay from one command to the next.\
\n\n{TO_FINISH}",
        job.workspace.directory(),
        job.limits.timeout.as_secs_f64()
    );
    json!({
        "agent": { "system_template": system, "instance_template": "{{ task }}" },
        "environment": { "env": { "PAGER": "cat", "MANPAGER": "cat" } },
        "model": {
            "model_class": model_class,
            "model_kwargs": { "drop_params": true },
            "observation_template": OBSERVATION,
            "format_error_template": format!("Nothing was run. {{{{ error }}}}\n\n{how}\n\n{TO_FINISH}"),
        },
    })
}

/// Checks a piece of the user's configuration, which is a file or `KEY=VALUE`. Returns its digest.
pub fn check(spec: &OsStr, options: &Options) -> Result<String> {
    let text = spec.to_string_lossy();
    let path = Path::new(spec);
    match text.split_once('=') {
        Some(_) if path.is_file() => Err(refused(
            &text,
            "mini-swe-agent takes no file with `=` in its path",
        )),
        Some((key, _)) => check_setting(&text, key, options),
        None if text.ends_with(".yaml") => check_file(&text, path),
        None => Err(refused(&text, "expected a .yaml file, or KEY=VALUE")),
    }
}

fn refused(spec: &str, why: &str) -> Error {
    Error::input(format!("{spec}: {why}"))
}

fn check_setting(spec: &str, key: &str, options: &Options) -> Result<String> {
    let pointer = format!("/{}", key.replace('.', "/"));
    if fixed(options, &Assignment::default(), None)
        .pointer(&pointer)
        .is_some()
    {
        return Err(refused(spec, "`run` sets that itself").remedy("see `clonejudge run --help`"));
    }
    let mut names = key.split('.');
    let section = names.next().unwrap_or_default();
    keys::check(section, names.next()).map_err(|error| error.within(spec))?;
    Ok(store::digest_bytes(spec.as_bytes()))
}

fn check_file(spec: &str, path: &Path) -> Result<String> {
    let bytes = store::read_limited(path, MAX_FILE)?;
    let parsed = serde_saphyr::from_slice::<Value>(&bytes)
        .map_err(|error| refused(spec, &error.to_string()))?;
    let Some(sections) = parsed.as_object().filter(|sections| !sections.is_empty()) else {
        return Err(refused(
            spec,
            "it has no section `agent`, `model` or `environment`",
        ));
    };
    for (section, settings) in sections {
        keys::check(section, None).map_err(|error| error.within(spec))?;
        let Some(settings) = settings.as_object() else {
            continue;
        };
        for name in settings.keys() {
            keys::check(section, Some(name)).map_err(|error| error.within(spec))?;
        }
    }
    Ok(store::digest_bytes(&bytes))
}

/// The settings that no user's configuration may replace. `prices` is a file with the answer of
/// [`prices`].
pub fn fixed(options: &Options, assignment: &Assignment, prices: Option<&Path>) -> Value {
    let mut config = json!({
        "run": { "task": assignment.statement },
        "agent": { "step_limit": assignment.steps, "cost_limit": options.cost.unwrap_or(0.0), "wall_time_limit_seconds": 0 },
        "environment": {
            "executable": ENVIRONMENT,
            "image": "cleanroom",
            "run_args": [],
            "forward_env": [],
            "cwd": assignment.directory,
            "interpreter": SHELL,
            "timeout": assignment.seconds + GRACE_SECONDS,
        },
        // With a limit, a model of unknown price must stop it, and not count as free.
        "model": { "cost_tracking": if options.cost.is_some() { "default" } else { "ignore_errors" } },
    });
    if let Some(endpoint) = &options.endpoint {
        config["model"]["model_kwargs"] = json!({ "api_base": endpoint });
    }
    if let Some(prices) = prices {
        config["model"]["litellm_model_registry"] = json!(prices.to_string_lossy());
    }
    config
}

/// A list of prices in LiteLLM's format. LiteLLM looks a model up with its provider's name and
/// without.
pub fn prices(model: &str, price: Price) -> Value {
    let (provider, bare) = model.split_once('/').unwrap_or(("", model));
    let mut entry = json!({
        "input_cost_per_token": price.input / 1e6,
        "output_cost_per_token": price.output / 1e6,
        "cache_read_input_token_cost": price.cached / 1e6,
        "cache_creation_input_token_cost": price.cache_write / 1e6,
        "mode": "chat",
    });
    if !provider.is_empty() {
        entry["litellm_provider"] = provider.into();
    }
    json!({ model: entry, bare: entry })
}
