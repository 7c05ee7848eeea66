//! Downloads from the Hugging Face Hub, or from what its tools' variables put in its place.

use std::{
    env,
    fs::File,
    io::{Read, Write},
    path::Path,
    time::Duration,
};

use ureq::{
    Body,
    config::RedirectAuthHeaders,
    http::{Response, StatusCode},
};

use crate::{
    Error, Result,
    base::{error::IoContext, http, monitor::Monitor},
};

const MAX_FILE: u64 = 16 << 30;
const DOWNLOAD_TIME: Duration = Duration::from_secs(3600);
const MAX_WAITS: usize = 5;
const USUAL_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// An environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The Hub's address, with no slash at its end.
pub fn endpoint() -> String {
    let given = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    given.trim_end_matches('/').into()
}

/// Writes what is at `url` to `target`. `failed` words the error for a download that goes wrong.
pub fn download(
    monitor: &Monitor,
    url: &str,
    target: &Path,
    failed: &dyn Fn(&dyn ToString) -> Error,
) -> Result<()> {
    let answer = get_patiently(monitor, url)?.map_err(|error| failed(&error))?;
    if !answer.status().is_success() {
        return Err(failed(&format!("HTTP {}", answer.status())));
    }
    let body = answer.into_body().into_with_config();
    let mut body = body.limit(MAX_FILE).reader();
    let mut chunk = vec![0; 256 << 10];
    let mut file = File::create(target).infra_err(target)?;
    while let length @ 1.. = body.read(&mut chunk).map_err(|error| failed(&error))? {
        monitor.check_cancelled()?;
        file.write_all(&chunk[..length]).infra_err(target)?;
    }
    Ok(())
}

/// Waits for as long as the server asks, a few times, if it is limiting our requests.
fn get_patiently(monitor: &Monitor, url: &str) -> Result<Result<Response<Body>, ureq::Error>> {
    // Large files are kept on another host, which must not get the token.
    let settings =
        http::settings(DOWNLOAD_TIME).redirect_auth_headers(RedirectAuthHeaders::SameHost);
    let agent: ureq::Agent = settings.http_status_as_error(false).build().into();
    let get = || match variable("HF_TOKEN") {
        Some(token) => agent
            .get(url)
            .header("Authorization", format!("Bearer {token}"))
            .call(),
        None => agent.get(url).call(),
    };
    for _ in 0..MAX_WAITS {
        let wait = match get() {
            Ok(answer) if answer.status() == StatusCode::TOO_MANY_REQUESTS => {
                http::retry_after(answer.headers())
            }
            answer => return Ok(answer),
        };
        monitor.sleep(wait.unwrap_or(USUAL_WAIT).min(LONGEST_WAIT))?;
    }
    Ok(get())
}
