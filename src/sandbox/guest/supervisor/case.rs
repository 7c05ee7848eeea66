//! Runs cases: lays out the files of each, runs its steps, and reads the files back.

use std::time::{Duration, Instant, SystemTime};

use nix::sys::stat::{Mode, umask};

use crate::{
    case_files,
    clock::Clock,
    confine,
    fault::Result,
    host::Host,
    interaction,
    job::Jobs,
    protocol::{Case, CaseResult, Ending, Limit, Part, Response, Step, TerminalUse},
    step::{self, Allowance, BATCH_BYTES, Outbox},
};

/// No case of a round starts later than this, so that the host can soon send another request.
const ROUND_TIME: Duration = Duration::from_millis(40);

pub fn run_round(jobs: &mut Jobs, host: &mut Host, cases: Vec<Case>) -> Result<()> {
    let started = Instant::now();
    let count = cases.len();
    for (number, case) in (1..).zip(cases) {
        let mut result = run(jobs, host, case)?;
        result.is_spoilt = jobs.scratch.clear().is_err();
        let has_next = number < count
            && result.limit.is_none()
            && !result.is_spoilt
            && started.elapsed() < ROUND_TIME;
        result.has_next = has_next;
        host.queue(&Response::Case(result))?;
        if !has_next {
            break;
        }
        if host.queued_bytes() as u64 >= BATCH_BYTES {
            host.flush()?;
        }
    }
    host.flush()
}

fn run(jobs: &mut Jobs, host: &mut Host, case: Case) -> Result<CaseResult> {
    case_files::lay_out(&case)?;
    if case.note_operands {
        jobs.edges.ask_for_operands()?;
    }

    let mut outbox = Outbox::new(host);
    let time_limit = case.time.into_iter().chain(jobs.limits.time).min();
    let mut allowance = Allowance {
        clock: Clock::start(time_limit, case.is_patient),
        output_left: jobs.limits.output,
        count_edges: case.count_edges,
        wants_profile: case.wants_profile,
        forks: case.forks,
        ran_alone: case.count_edges && !case.forks,
        peak_memory: 0,
        terminal_use: TerminalUse::default(),
    };
    let all_cpus = case.one_cpu.then(confine::pin_to_one_cpu).transpose()?;
    let set_umask = |bits: u16| umask(Mode::from_bits_truncate(bits.into()));
    let usual_umask = case.umask.map(set_umask);
    let started = SystemTime::now();
    let limit = run_steps(jobs, case.steps, &mut allowance, &mut outbox)?;
    let mut result = CaseResult {
        limit,
        elapsed: allowance.clock.started.elapsed(),
        cpu_time: allowance.clock.cpu_time(),
        peak_memory: allowance.peak_memory,
        terminal_use: allowance.terminal_use,
        ran_alone: allowance.ran_alone,
        ..CaseResult::default()
    };
    if let Some(usual) = usual_umask {
        umask(usual);
    }
    if let Some(cpus) = &all_cpus {
        confine::use_cpus(cpus)?;
    }

    if case.count_edges {
        result.edges = jobs.edges.take();
    }
    if case.note_operands {
        result.operands = jobs.edges.take_operands()?;
    }
    if result.limit.is_none() {
        result.limit = case_files::read_back(jobs, &case.folders, started, &mut outbox)?;
    }
    result.parts = outbox.into_unsent();
    Ok(result)
}

/// Runs the steps in order. If one passes a limit, the rest are left out and that limit is
/// returned.
fn run_steps(
    jobs: &Jobs,
    steps: Vec<Step>,
    allowance: &mut Allowance,
    outbox: &mut Outbox,
) -> Result<Option<Limit>> {
    for Step {
        invocation,
        stdin,
        interaction,
    } in steps
    {
        let ending = match interaction {
            Some(script) => interaction::run(jobs, &invocation, stdin, *script, allowance, outbox)?,
            None => step::run_on_pipes(jobs, &invocation, stdin, allowance, outbox)?,
        };
        match ending {
            Ending::Finished(status) => outbox.add(Part::Ended(status))?,
            Ending::Stopped(limit) => return Ok(Some(limit)),
        }
    }
    Ok(None)
}
