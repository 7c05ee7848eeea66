//! Runs one step that has more than plain pipes for an exported suite, in a container that is
//! not ours.
//!
//! The argument `stage` chooses this mode. The caller has laid out the files and become the
//! programs' user. Standard input is a file with a policy and a round of one case. Each line
//! printed is a word, a space, and a number or some bytes in hex.

use std::{
    fs::File,
    io::{Seek, Write},
};

use nix::sys::{
    memfd::{MFdFlags, memfd_create},
    prctl,
};

use crate::{
    case,
    confine::Setting,
    fault::{Doing, Fault, Result},
    host::Host,
    job::Jobs,
    protocol,
    protocol::{Part, Request, Response, Status},
};

pub fn run(host: &mut Host) -> Result<()> {
    let first = host.receive()?;
    let second = host.receive()?;
    let (Request::Serve(policy), Request::Round(cases)) = (first, second) else {
        return Err(Fault::out_of_turn());
    };
    prctl::set_child_subreaper(true).doing("adopting orphans")?;

    // The responses go to a file, from which they are then read back and printed as text.
    let answers = memfd_create("answers", MFdFlags::MFD_CLOEXEC).doing("keeping the answers")?;
    let mut stdout = std::mem::replace(&mut host.output, File::from(answers));
    case::run_round(&mut Jobs::new(&policy, Setting::Namespaces)?, host, cases)?;
    host.output.rewind().doing("reading the answers")?;
    while let Ok(response) = protocol::receive(&mut host.output) {
        let (parts, limit) = match response {
            Response::Parts(parts) => (parts, None),
            Response::Case(result) => (result.parts, result.limit),
            _ => return Err(Fault::out_of_turn()),
        };
        for line in parts.iter().filter_map(describe) {
            writeln!(stdout, "{line}").doing("printing")?;
        }
        if let Some(limit) = limit {
            writeln!(stdout, "limit {limit:?}").doing("printing")?;
        }
    }
    Ok(())
}

fn describe(part: &Part) -> Option<String> {
    let (word, bytes) = match part {
        Part::Printed { is_error, bytes } if *is_error => ("stderr", bytes),
        Part::Printed { bytes, .. } => ("stdout", bytes),
        Part::Screen(bytes) => ("screens", bytes),
        Part::Received(bytes) => ("received", bytes),
        Part::Answer(bytes) => ("answers", bytes),
        Part::Offset(offset) => return Some(format!("offset {offset}")),
        Part::Ended(Status::Exit(code)) => return Some(format!("exit {code}")),
        Part::Ended(Status::Signal(number)) => return Some(format!("signal {number}")),
        Part::Ended(Status::NotStarted(errno)) => return Some(format!("errno {errno}")),
        Part::Found { .. } | Part::Content(_) => return None,
    };
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{word} {hex}"))
}
