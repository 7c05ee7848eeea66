//! Shows events on stderr: one live line on a terminal, and plain lines elsewhere.

use std::{
    io::{self, IsTerminal},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use clonejudge::Event;
use clonejudge_testgen::text;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use super::{console::warn, paint::count};

/// Off a terminal, long work says this often how far it has come.
const PLAIN_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Progress(Arc<Mutex<State>>);

struct State {
    stage: String,
    names_native: bool,
    spinner: Option<ProgressBar>,
    last_line: Instant,
}

impl Progress {
    /// `names_native` says whether to mention the usual choice of engine too.
    pub fn new(names_native: bool) -> Self {
        Self(Arc::new(Mutex::new(State {
            stage: String::new(),
            names_native,
            spinner: None,
            last_line: Instant::now(),
        })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn show(&self, event: &Event) {
        self.state().show(event);
    }

    /// Takes the live line away, ahead of other output.
    pub fn clear(&self) {
        self.state().clear();
    }
}

impl State {
    fn show(&mut self, event: &Event) {
        match event {
            Event::Started(stage) => {
                self.stage = stage.to_string();
                if let Some(spinner) = &self.spinner {
                    spinner.reset_elapsed();
                }
                self.update("");
            }
            Event::Chose { engine, reason, .. } if reason.is_some() || self.names_native => {
                self.clear();
                match reason {
                    Some(reason) => {
                        warn(&format!("engine: {engine}, as {}\n", text::block(reason)))
                    }
                    None => warn(&format!("engine: {engine}\n")),
                }
            }
            Event::Began { task, .. } => self.say(&format!("task: {}", text::line(task))),
            Event::Finished {
                task,
                news,
                done,
                total,
                ..
            } => {
                self.say(&format!("[{done}/{total}] {}: {news}", text::line(task)));
                if io::stderr().is_terminal() {
                    self.stage = "tasks done".into();
                    self.update(&format!(": {done} of {total}"));
                }
            }
            Event::Warned(warning) => self.say(&format!("warning: {}", text::block(warning))),
            Event::Submitted {
                scheduler,
                job,
                shards,
                ..
            } => {
                let shards = count(*shards, "array task");
                self.say(&format!("{scheduler} job {}: {shards}", text::line(job)));
            }
            Event::Resubmitted { shards, .. } => {
                let numbers: Vec<_> = shards.iter().map(usize::to_string).collect();
                let numbers = numbers.join(", ");
                self.say(&format!("lost, and submitted again: array task {numbers}"));
            }
            _ => {
                if let Some(detail) = detail(event) {
                    self.update(&detail);
                }
            }
        }
    }

    /// Shows the stage's name, with `detail` after it.
    fn update(&mut self, detail: &str) {
        let line = format!("{}{detail}", self.stage);
        if io::stderr().is_terminal() {
            self.spinner.get_or_insert_with(spinner).set_message(line);
        } else if detail.is_empty() || self.last_line.elapsed() >= PLAIN_INTERVAL {
            warn(&(line + "\n"));
            self.last_line = Instant::now();
        }
    }

    /// Prints a line that stays.
    fn say(&self, line: &str) {
        let print = || warn(&format!("{line}\n"));
        match &self.spinner {
            Some(spinner) => spinner.suspend(print),
            None => print(),
        }
    }

    fn clear(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
        }
    }
}

/// What follows the stage's name, if the event tells how far the stage has come.
fn detail(event: &Event) -> Option<String> {
    Some(match event {
        Event::Progress { done, total, .. } => format!(": {done} of {total}"),
        Event::Read { files, .. } => format!(": {files} so far"),
        Event::Searched {
            execs, kept, edges, ..
        } => format!(": {execs} runs, {kept} kept, {edges} edges"),
        Event::Hunted { execs, alive, .. } => format!(": {execs} runs, {alive} alive"),
        Event::Compared { inputs, found, .. } => format!(": {inputs} inputs, {found} found"),
        Event::Consulted { tokens, kept, .. } => format!(": {tokens} tokens, {kept} kept"),
        Event::Downloaded { done, total, .. } => {
            format!(": {} of {}", HumanBytes(*done), HumanBytes(*total))
        }
        Event::Printed(line) => {
            let start: String = line.trim().chars().take(120).collect();
            format!(": {}", text::line(start))
        }
        _ => return None,
    })
}

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}")
        .expect("the template is a constant");
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}
