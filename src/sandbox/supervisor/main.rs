//! The one trusted process inside a sandbox.
//!
//! It is PID 1 there, takes framed requests on its standard input, and answers on its standard
//! output. When the host hangs up it exits, and the kernel ends every other process with it.

#![allow(unsafe_code)]

mod case;
mod clock;
mod command;
mod confine;
mod edges;
mod fault;
mod go_counters;
mod host;
mod isolate;
mod job;
mod leftovers;
#[path = "../oom.rs"]
mod oom;
mod pipe;
#[path = "../protocol.rs"]
mod protocol;
mod scene;
mod scratch;
mod seccomp;
mod spawn;
mod survey;
mod transfer;
#[allow(dead_code, reason = "the host uses the rest")]
#[path = "../../tree/mod.rs"]
mod tree;
mod tunnel;
mod watch;

use std::process::ExitCode;

use confine::Setting;
use fault::{Fault, Result};
use host::Host;
use job::Jobs;
use leftovers::Leftovers;
use protocol::{Request, Response};

fn main() -> ExitCode {
    let mut host = Host::new();
    let Err(Fault(reason)) = serve(&mut host);
    let _ = host.send(&Response::Fault(reason));
    ExitCode::FAILURE
}

fn serve(host: &mut Host) -> Result<std::convert::Infallible> {
    confine::forget_the_caller();
    let setting = match host.receive()? {
        Request::Isolate(isolation) => isolate::enter(host, &isolation).map(|()| Setting::Namespaces)?,
        Request::Inhabit => Setting::Container,
        _ => return Err(Fault::out_of_turn()),
    };
    let Request::Serve(policy) = host.receive()? else { return Err(Fault::out_of_turn()) };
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
            Request::Put(root, rights) => {
                confine::with_rights(rights, setting, || transfer::put(host, &root, policy.limits.disk))?
            }
            Request::Get { path, follow, rights } => confine::with_rights(rights, setting, || {
                transfer::get(host, &path, follow, rights, policy.limits.disk)
            })?,
            Request::Survey(survey) => host.send(&Response::Surveyed(survey::run(&survey)))?,
            // These may cross with the end of their command.
            Request::Stdin(_) | Request::Resize(_) | Request::Stop | Request::Tunnel(..) => {}
            _ => return Err(Fault::out_of_turn()),
        }
    }
}
