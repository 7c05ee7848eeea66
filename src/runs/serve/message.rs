//! What the caller sends. A message is a line of JSON, followed by as many bytes as its `size` says.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
    path::PathBuf,
    time::Duration,
};

use serde::Deserialize;

use crate::{
    Error, Result,
    judge::{Channel, Reveal},
};

/// The limits of a message's two parts. `_connection.py` refuses more, so only a broken caller passes them.
const MAX_LINE: u64 = 16 << 20;
const MAX_PAYLOAD: u64 = 1 << 30;

pub struct Message {
    pub id: u64,
    /// A request that makes no sense is an error for its sender alone.
    pub request: Result<Request>,
    pub payload: Vec<u8>,
}

#[derive(Deserialize)]
struct Header {
    id: u64,
    size: u64,
    request: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Load { task: PathBuf },
    Release { task: PathBuf },
    Judge(Judging),
    Cancel { request: u64 },
    Open { task: PathBuf, room: u64 },
    InRoom { room: u64, order: Order },
    Close { room: u64 },
}

#[derive(Deserialize)]
pub struct Judging {
    pub task: PathBuf,
    pub submission: Submission,
    pub options: JudgingOptions,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Submission {
    Path(PathBuf),
    Executable(PathBuf),
    /// The payload is an archive or a patch.
    Payload,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgingOptions {
    pub reveal: Option<Reveal>,
    pub filter: Option<String>,
    pub ignore: Vec<Channel>,
    pub exclude: Vec<String>,
    pub fail_fast: bool,
    pub deadline: Option<Seconds>,
}

/// Something to do in a cleanroom.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The payload is the command's input.
    Run {
        command: Vec<String>,
        variables: BTreeMap<String, String>,
        timeout: Seconds,
    },
    /// The payload is the file's content.
    Write {
        path: PathBuf,
    },
    Read {
        path: PathBuf,
    },
    /// Ends the sandbox, and makes a submission of the work.
    Collect,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        const YEAR: f64 = 365.0 * 24.0 * 3600.0;
        if seconds > 0.0 && seconds <= YEAR {
            Ok(Self(Duration::from_secs_f64(seconds)))
        } else {
            Err("a time must be more than 0 seconds, and up to 365 days")
        }
    }
}

impl Message {
    /// Gives `None` once the caller has hung up, as a killed one may do halfway through a message.
    pub fn read(input: &mut impl BufRead) -> Result<Option<Self>> {
        let mut line = Vec::new();
        let _ = input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line);
        if !line.ends_with(b"\n") && (line.len() as u64) < MAX_LINE {
            return Ok(None);
        }
        let header: Header = serde_json::from_slice(&line)
            .map_err(|error| Error::input(format!("the input is no request: {error}")))?;
        if header.size > MAX_PAYLOAD {
            return Err(Error::input("a request is past the limit of 1 GiB"));
        }
        let mut payload = vec![0; header.size as usize];
        if input.read_exact(&mut payload).is_err() {
            return Ok(None);
        }
        let request = serde_json::from_value(header.request);
        Ok(Some(Self {
            id: header.id,
            request: request.map_err(|error| Error::input(error.to_string())),
            payload,
        }))
    }
}
