//! The conditions of the standard streams: write errors, redirection, streaming and signals.

use super::{
    grow::{self, Records},
    trial::{Sample, Trial},
};
use crate::{
    Bytes, Condition, Node, Reply, Status, Step,
    bytes::lines,
    deliberate,
    scene::{Signal, Sink, Source},
};

/// A closed output is not tried: the runtimes of Go and Rust put `/dev/null` in its place before a program starts.
const FAILING_SINKS: [Sink; 3] = [Sink::Broken, Sink::Full, Sink::Unwritable];
/// An input gets so many lines, so that a program which stops early leaves some.
const LINES_TO_LEAVE: usize = 14;
const STREAMED_LINES: usize = 4;
/// No buffer is so small that this much fills it.
const BELOW_ANY_BUFFER: usize = 1000;
const SKIPPED: &[u8] = b"this line was read before the program started\n";

impl<E> Trial<'_, E> {
    pub(super) fn try_streams(&mut self) -> Result<(), E> {
        self.try_write_errors()?;
        if self.is_thorough && !self.base.stdout().is_empty() {
            let input = self
                .base
                .with_last_step(|step| step.scene.streams.stdout = Sink::File);
            self.keep_if(Condition::Redirection, input, |_| true)?;
        }
        if let Some(piped) = self.reading_stdin()? {
            self.try_stdin_as_file(&piped)?;
            self.try_streaming(&piped)?;
            self.try_signals(&piped)?;
        }
        Ok(())
    }

    /// How far a program gets with its other outputs depends on when it flushes. So it may write no file, and what it
    /// says besides must not decide the case.
    fn try_write_errors(&mut self) -> Result<(), E> {
        let writes_files =
            self.base.run.behaviour.touches_files() && self.base.input.steps.len() == 1;
        if self.base.stdout().is_empty() || writes_files {
            return Ok(());
        }
        let usual_status = last_status(&self.base);
        let is_talkative = uses_stderr(&self.base);
        for sink in self.forms(&FAILING_SINKS) {
            let input = self
                .base
                .with_last_step(|step| step.scene.streams.stdout = sink);
            // To miss a failed write takes no code. To outlive a broken pipe does.
            let is_deliberate = |sample: &Sample| match sink {
                Sink::Broken => !is_talkative,
                _ => last_status(sample) != usual_status && (!is_talkative || uses_stderr(sample)),
            };
            self.keep_if(Condition::WriteErrors, input, is_deliberate)?;
        }
        Ok(())
    }

    /// The base, or else its like with the last file on standard input, if the program reads that.
    fn reading_stdin(&self) -> Result<Option<Sample>, E> {
        if self.reads_stdin(&self.base)? {
            return Ok(Some(self.base.clone()));
        }
        let Some(path) = self.base.named_files().pop() else {
            return Ok(None);
        };
        let content = self.base.input.files.get(&path).and_then(Node::content);
        let mut input = self.base.with_last_step(|step| {
            step.args.retain(|arg| arg != path.relative());
            step.stdin = content.cloned().unwrap_or_default();
        });
        input.remove_file(&path);
        match self.subject.working_sample(input)? {
            Some(piped) if self.reads_stdin(&piped)? => Ok(Some(piped)),
            _ => Ok(None),
        }
    }

    fn reads_stdin(&self, sample: &Sample) -> Result<bool, E> {
        if stdin_of(sample).is_empty() {
            return Ok(false);
        }
        let starved = sample.with_last_step(|step| step.stdin = Bytes::default());
        let starved = self.subject.sample(starved)?;
        Ok(starved.is_some_and(|starved| !starved.behaves_like(sample)))
    }

    fn try_stdin_as_file(&mut self, piped: &Sample) -> Result<(), E> {
        let stdin = stdin_of(piped);
        let longer = grow::records(&stdin, Records::Verbatim, grow::Goal::Count(LINES_TO_LEAVE));
        let as_file = |content: Bytes, offset: usize| {
            piped.with_last_step(|step| {
                step.stdin = content;
                step.scene.streams.stdin = Source::File;
                step.scene.streams.offset = offset as u64;
            })
        };
        if let Some(longer) = longer {
            let subject = self.subject;
            let stops_early = |sample: &Sample| {
                subject.is_work(sample)
                    && deliberate::leaves_offsets_on_purpose(&sample.input, &sample.run)
            };
            self.keep_if(Condition::Redirection, as_file(longer, 0), stops_early)?;
        }
        let from_start = as_file(stdin.clone(), 0);
        let from_offset = as_file([SKIPPED, &stdin].concat().into(), SKIPPED.len());
        if self.is_thorough {
            self.keep_if(Condition::Redirection, from_start, |_| true)?;
        }
        self.keep_if(Condition::Redirection, from_offset, |sample| {
            sample.behaves_like(piped)
        })?;
        Ok(())
    }

    fn try_streaming(&mut self, piped: &Sample) -> Result<(), E> {
        let stdin = stdin_of(piped);
        let filled = lines(&stdin).filter(|line| !line.trim_ascii().is_empty());
        let given: Vec<_> = filled.map(with_line_feed).collect();
        let streamed: Vec<_> = given.iter().cycle().take(STREAMED_LINES).cloned().collect();
        let input = piped.with_last_step(|step| {
            step.stdin = streamed.concat().into();
            step.scene.streams.stdin = Source::Lines;
        });
        let Some(sample) = self.subject.working_sample(input)? else {
            return Ok(());
        };
        if sample.stdout().len() <= BELOW_ANY_BUFFER
            && self.holds_nothing_back(piped, &streamed, &sample)?
        {
            self.keep(Condition::Streaming, sample);
        }
        Ok(())
    }

    /// Whether the program answered while its input was open, and each time gave all that it had. What it prints once
    /// its input ends, such as a total, is not held back.
    fn holds_nothing_back(
        &self,
        piped: &Sample,
        streamed: &[Vec<u8>],
        sample: &Sample,
    ) -> Result<bool, E> {
        let Some(Reply {
            answers, stdout, ..
        }) = sample.run.behaviour.replies.last()
        else {
            return Ok(false);
        };
        if answers.iter().all(|answer| answer.is_empty()) {
            return Ok(false);
        }
        for count in 1..=answers.len().min(streamed.len() - 1) {
            let start = piped.with_last_step(|step| step.stdin = streamed[..count].concat().into());
            let Some(ended_early) = self.subject.sample(start)? else {
                return Ok(false);
            };
            let answered = answers[..count].concat();
            let rests = [ended_early.stdout(), stdout].map(|all| all.strip_prefix(&answered[..]));
            match rests {
                [Some(at_end), Some(later)] if at_end.is_empty() || !later.starts_with(at_end) => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn try_signals(&mut self, piped: &Sample) -> Result<(), E> {
        let mut signals = vec![Signal::Int, Signal::Term];
        if self.is_thorough {
            signals.push(Signal::Hup);
        }
        for signal in signals {
            let Some(sample) = self.handling(piped, signal)? else {
                continue;
            };
            // Output that was lost with the program shows how it buffers. With no input there is none to lose.
            let files = &sample.run.behaviour.files;
            let is_whole = sample.stdout().starts_with(piped.stdout())
                && (files.is_empty() || *files == piped.run.behaviour.files);
            if is_whole {
                self.keep(Condition::Signals, sample);
            } else {
                let starved = sample.with_last_step(|step| step.stdin = Bytes::default());
                self.keep_if(Condition::Signals, starved, |_| true)?;
            }
        }
        Ok(())
    }

    /// The run with `signal`, if the program waits for more input and then does more than die.
    fn handling(&self, piped: &Sample, signal: Signal) -> Result<Option<Sample>, E> {
        let sent = |signal| {
            let send = |step: &mut Step| step.scene.streams.signal = Some(signal);
            self.subject.sample(piped.with_last_step(send))
        };
        let (Some(sample), Some(mut killed)) = (sent(signal)?, sent(Signal::Kill)?) else {
            return Ok(None);
        };
        let was_waiting = last_status(&killed) == Some(Status::Signal(Signal::Kill as i32));
        if let Some(reply) = killed.run.behaviour.replies.last_mut() {
            reply.status = Status::Signal(signal as i32);
        }
        Ok((was_waiting && !sample.behaves_like(&killed)).then_some(sample))
    }
}

fn stdin_of(sample: &Sample) -> Bytes {
    let last = sample.input.steps.last();
    last.map(|step| step.stdin.clone()).unwrap_or_default()
}

fn uses_stderr(sample: &Sample) -> bool {
    let last = sample.run.behaviour.replies.last();
    last.is_some_and(|reply| !reply.stderr.is_empty())
}

fn last_status(sample: &Sample) -> Option<Status> {
    Some(sample.run.behaviour.replies.last()?.status)
}

fn with_line_feed(line: &[u8]) -> Vec<u8> {
    [line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat()
}
