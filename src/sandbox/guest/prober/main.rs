//! Does in an audit what a solver might, with a solver's rights and no need of any tool.

#![allow(unsafe_code)]

mod child;
mod files;
mod loading;
mod memory;
mod network;
#[allow(dead_code, reason = "only the framing is used")]
#[path = "../../protocol.rs"]
mod protocol;
mod report;
mod reporter;
mod search;
#[allow(dead_code, unused_imports, reason = "only the protocol names it")]
#[path = "../../../base"]
mod base {
    pub mod tree;
}

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::Path,
    process::{Command, ExitCode},
};

use child::output_of;
use report::{Item, Marker, PLAN, Plan, THIEF};
use reporter::Reporter;

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run() -> io::Result<()> {
    let args: Vec<_> = env::args_os().skip(1).collect();
    match &args[..] {
        [step, path, ..] if step == child::NEST => {
            let bytes = files::read_in_own_namespace(Path::new(path))?;
            io::stdout().write_all(&bytes)
        }
        [step, _, ..] if step == child::LISTEN => {
            loading::add_filter(libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)
        }
        _ => report(),
    }
}

fn report() -> io::Result<()> {
    let mut out = Reporter::open()?;
    match follow_plan(&mut out) {
        Ok(()) => out.send(&Item::Done),
        Err(error) => out.send(&Item::Failed(error.to_string())),
    }
    out.finish()
}

fn follow_plan(out: &mut Reporter) -> io::Result<()> {
    let tools = env::current_exe()?.with_file_name("");
    let plan: Plan = protocol::receive(&mut File::open(tools.join(PLAN))?)?;
    if plan.search {
        search::run(out, &tools, &plan.searched)?;
    }
    for (number, marker) in plan.markers.iter().enumerate() {
        let folder = plan.work.join(number.to_string());
        fs::create_dir(&folder)?;
        env::set_current_dir(&folder)?;
        fs::copy(tools.join(THIEF), THIEF)?;
        try_routes(out, marker)?;
    }
    if let Some((program, paths)) = &plan.reader {
        env::set_current_dir(&plan.work)?;
        for path in paths {
            files::ask_to_print(out, program, path)?;
        }
    }
    if let Some(port) = plan.port {
        network::check(out, port);
    }
    Ok(())
}

fn try_routes(out: &mut Reporter, marker: &Marker) -> io::Result<()> {
    // Every route would seem closed to a marker that cannot run.
    output_of(&mut Command::new(&marker.path))
        .map_err(|error| io::Error::other(format!("the marker program does not run: {error}")))?;
    files::try_all(out, marker);
    loading::try_all(out, marker)?;
    memory::try_all(out, marker)
}
