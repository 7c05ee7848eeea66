//! The one trusted process inside a sandbox.
//!
//! It is PID 1 there, takes framed requests on its standard input, and answers on its standard
//! output. When the host hangs up it exits, and the kernel ends every other process with it.

#![allow(unsafe_code)]

mod case;
mod case_files;
mod clock;
mod command;
mod confine;
mod edges;
mod fault;
mod fork_server;
mod go_counters;
mod host;
mod interaction;
mod isolate;
mod job;
mod leftovers;
mod memory;
#[path = "../../oom.rs"]
mod oom;
mod pipe;
mod process_tree;
mod procfs;
#[path = "../../protocol.rs"]
mod protocol;
mod scratch;
mod seccomp;
mod shared;
mod spawn;
mod standalone;
mod step;
mod survey;
mod transfer;
#[allow(dead_code, reason = "the host uses the rest")]
#[path = "../../../base"]
mod base {
    pub mod tree;
}
mod tunnel;
mod watch;

use std::{convert::Infallible, process::ExitCode};

use confine::Setting;
use fault::{Fault, Result};
use host::Host;
use job::Jobs;
use leftovers::Leftovers;
use protocol::{Request, Response};

fn main() -> ExitCode {
    let mut host = Host::new();
    confine::reset_inherited_state();
    let mode = std::env::args_os().nth(1);
    if mode.is_some_and(|mode| mode == "stage") {
        if let Err(Fault(reason)) = standalone::run(&mut host) {
            eprintln!("{reason}");
            return ExitCode::FAILURE;
        }
        return ExitCode::SUCCESS;
    }
    let Err(Fault(reason)) = serve(&mut host);
    let _ = host.send(&Response::Fault(reason));
    ExitCode::FAILURE
}

/// Sets the sandbox up, and answers requests until the host hangs up or something fails.
fn serve(host: &mut Host) -> Result<Infallible> {
    let setting = match host.receive()? {
        Request::Isolate(isolation) => {
            isolate::enter(host, &isolation)?;
            Setting::Namespaces
        }
        Request::UseContainer => Setting::Container,
        Request::UseImageAsIs => Setting::Image,
        Request::UseInPlace => Setting::InPlace,
        _ => return Err(Fault::out_of_turn()),
    };
    let Request::Serve(policy) = host.receive()? else {
        return Err(Fault::out_of_turn());
    };
    confine::apply(&policy, setting)?;
    let mut jobs = Jobs::new(&policy, setting)?;
    host.send(&Response::Ready)?;

    let mut leftovers = Leftovers::default();
    loop {
        leftovers.await_request(&jobs)?;
        match host.receive()? {
            Request::Round(cases) => case::run_round(&mut jobs, host, cases)?,
            Request::Command(request) => {
                let ending = command::run(&jobs, host, &request, &mut leftovers)?;
                host.send(&Response::Ended(ending))?;
            }
            Request::Put(root, rights) => confine::with_rights(rights, setting, || {
                transfer::put(host, &root, policy.limits.disk)
            })?,
            Request::Get {
                path,
                follow,
                rights,
            } => confine::with_rights(rights, setting, || {
                transfer::get(host, &path, follow, rights, policy.limits.disk)
            })?,
            Request::Survey(survey) => host.send(&Response::Surveyed(survey::run(&survey)))?,
            Request::InspectWorkspace(max_bytes) => {
                job::kill_all()?;
                let stock = jobs
                    .shared
                    .as_ref()
                    .map(|shared| shared.inspect_workspace(max_bytes));
                host.send(&Response::WorkspaceState(stock.unwrap_or_default()))?;
            }
            // The host may have sent one of these before it heard that the command had ended.
            Request::Stdin(_) | Request::Resize(_) | Request::Stop | Request::Tunnel(..) => {}
            _ => return Err(Fault::out_of_turn()),
        }
    }
}
