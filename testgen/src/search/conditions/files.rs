//! The conditions of files: their modes, times, hard links, names and number.

use super::{
    sizes::is_affordable,
    trial::{Sample, Trial},
};
use crate::{
    Bytes, Condition, FilePath, Input, Node,
    deliberate::{self, Deed},
    input::USUAL_TIME,
};

/// Under these a program that asks for 644 gets the same as one that asks for 666.
const UMASKS: [u16; 2] = [0o027, 0o077];
const MODES: [u16; 2] = [0o640, 0o750];
const READ_ONLY: u16 = 0o444;
const UNREADABLE: u16 = 0o200;
/// The times of a case's files lie this many seconds apart: some weeks, and no round number of hours.
const TIME_STEP: i64 = 3_456_789;
const PREFIXES: [&[u8]; 3] = [b"two words ", b"-", b"caf\xe9-"];
/// This is more than the 1,024 files that a process can have open.
const MANY_FILES: usize = 1100;
const MAX_COPIED: usize = 256;

impl<E> Trial<'_, E> {
    pub(super) fn try_files(&mut self) -> Result<(), E> {
        let occupied = self.occupied()?;
        self.try_modes()?;
        self.try_denials(occupied.as_ref())?;
        self.try_times(&self.base.clone())?;
        if let Some(occupied) = &occupied {
            self.try_times(occupied)?;
        }
        self.try_nothing_to_change()?;
        self.try_hard_links(occupied.as_ref())?;
        self.try_names()?;
        if self.is_thorough {
            self.try_many_files()?;
        }
        Ok(())
    }

    /// The base with a file in the place of each that the program creates, if it creates a few.
    fn occupied(&self) -> Result<Option<Sample>, E> {
        let created = created_files(&self.base);
        if created.is_empty() || created.len() > 4 {
            return Ok(None);
        }
        let mut input = self.base.input.clone();
        for path in created {
            input
                .files
                .insert(path, Node::file("what was here before\n"));
        }
        self.subject.sample(input)
    }

    fn try_modes(&mut self) -> Result<(), E> {
        let base = self.base.clone();
        let subject = self.subject;
        if !created_files(&base).is_empty() {
            for umask in self.forms(&UMASKS) {
                let input = Input {
                    umask: Some(umask),
                    ..base.input.clone()
                };
                self.keep_if(Condition::FileModes, input, |sample| {
                    subject.is_work(sample)
                })?;
            }
        }
        for mode in self.forms(&MODES) {
            let Some(input) = with_modes(&base.input, mode) else {
                continue;
            };
            let matters =
                |sample: &Sample| passes_mode_on(sample, mode) || sample.stdout() != base.stdout();
            self.keep_if(Condition::FileModes, input, matters)?;
        }
        Ok(())
    }

    /// Tries files that the program may not read, or may not write.
    fn try_denials(&mut self, occupied: Option<&Sample>) -> Result<(), E> {
        let base = self.base.clone();
        let mut denials = Vec::new();
        if self.is_thorough {
            denials.push((&base, UNREADABLE));
        }
        if base.run.behaviour.touches_files() {
            denials.push((occupied.unwrap_or(&base), READ_ONLY));
        }
        for (allowed, mode) in denials {
            if let Some(input) = with_modes(&allowed.input, mode) {
                self.keep_if(Condition::FileModes, input, |denied| {
                    !denied.behaves_like(allowed)
                })?;
            }
        }
        Ok(())
    }

    /// Gives each file a time of its own, in one order and then in the other.
    fn try_times(&mut self, undated: &Sample) -> Result<(), E> {
        let files = regular_files(&undated.input);
        for direction in [-1, 1].into_iter().take(files.len()) {
            let mut input = undated.input.clone();
            for (number, path) in (1..).zip(&files) {
                input.set_time(path, USUAL_TIME + direction * (number % 32) * TIME_STEP);
            }
            let matters =
                |dated: &Sample| !dated.behaves_like(undated) || has_deed(dated, Deed::Time);
            self.keep_if(Condition::FileTimes, input, matters)?;
        }
        Ok(())
    }

    /// Gives a program that edits a file its own result. If it then leaves the file alone, the time must stay.
    fn try_nothing_to_change(&mut self) -> Result<(), E> {
        let mut input = self.base.input.clone();
        for (path, node) in edited_files(&self.base) {
            input.files.insert(path.clone(), node.clone());
            input.set_time(path, USUAL_TIME - TIME_STEP);
        }
        if input.sets_times() {
            let subject = self.subject;
            let is_left_alone =
                |sample: &Sample| subject.is_work(sample) && sample.run.details.metadata.is_empty();
            self.keep_if(Condition::FileTimes, input, is_left_alone)?;
        }
        Ok(())
    }

    fn try_hard_links(&mut self, occupied: Option<&Sample>) -> Result<(), E> {
        let base = self.base.clone();
        let named = occupied.unwrap_or(&base).named_files();
        if let [first, second, ..] = &named[..] {
            self.try_hard_link(&occupied.unwrap_or(&base).input, first, second)?;
        }
        let mut in_folders = regular_files(&base.input);
        in_folders.retain(|path| path.relative().contains(&b'/'));
        let edited = edited_files(&base).map(|(path, _)| path);
        if let Some(file) = edited.chain(&in_folders).next()
            && let Ok(twin) =
                FilePath::new(file.in_home(), [file.relative(), &b".twin"[..]].concat())
        {
            self.try_hard_link(&base.input, file, &twin)?;
        }
        Ok(())
    }

    /// Makes `name` a hard link to `file`, and sees whether the program tells that from a copy.
    fn try_hard_link(&mut self, input: &Input, file: &FilePath, name: &FilePath) -> Result<(), E> {
        let with = |node: Node| {
            let mut input = input.clone();
            input.files.insert(name.clone(), node);
            input
        };
        let Some(copied) = self.subject.sample(with(input.files[file].clone()))? else {
            return Ok(());
        };
        let subject = self.subject;
        let reads_one_and_writes_other =
            copied.named_files().contains(name) && copied.run.behaviour.touches_files();
        let is_told_apart = |linked: &Sample| {
            // A program that does not look destroys its own input here, and how much of it is an accident.
            let is_ruined = reads_one_and_writes_other
                && subject.is_work(linked)
                && linked.run.behaviour.touches_files();
            has_deed(linked, Deed::Link) || (!linked.behaves_like(&copied) && !is_ruined)
        };
        self.keep_if(
            Condition::HardLinks,
            with(Node::HardLink(file.clone())),
            is_told_apart,
        )?;
        Ok(())
    }

    fn try_names(&mut self) -> Result<(), E> {
        let mut paths = self.base.named_files();
        paths.extend(created_files(&self.base));
        let args = Vec::from_iter(self.base.input.steps.iter().flat_map(|step| &step.args));
        paths.retain(|path| !path.relative().contains(&b'/') && args.contains(&path.relative()));
        if paths.is_empty() {
            return Ok(());
        }
        let subject = self.subject;
        let works = |sample: &Sample| subject.is_work(sample);
        for prefix in self.forms(&PREFIXES) {
            let input = renamed(&self.base.input, &paths, prefix, false);
            if !self.keep_if(Condition::FileNames, input, works)? && prefix == b"-" {
                let input = renamed(&self.base.input, &paths, prefix, true);
                self.keep_if(Condition::FileNames, input, works)?;
            }
        }
        Ok(())
    }

    /// Puts many like files beside one that the program reads. They are named too, if that one is.
    fn try_many_files(&mut self) -> Result<(), E> {
        let named = self.base.named_files().into_iter();
        let Some(model) = named.chain(regular_files(&self.base.input)).next() else {
            return Ok(());
        };
        let node = &self.base.input.files[&model];
        if node.size() > MAX_COPIED {
            return Ok(());
        }
        let path = model.relative();
        let (folder, name) = model.folder_and_name();
        let numbered =
            |number| Bytes::from([folder, format!("{number:04}-").as_bytes(), name].concat());
        let copies: Vec<_> = (1..=MANY_FILES).map(numbered).collect();
        let mut input = self.base.with_last_step(|step| {
            if let Some(at) = step.args.iter().position(|arg| arg == path) {
                step.args.splice(at + 1..at + 1, copies.clone());
            }
        });
        let paths = copies
            .into_iter()
            .filter_map(|copy| FilePath::new(model.in_home(), copy).ok());
        input.files.extend(paths.map(|path| (path, node.clone())));
        let subject = self.subject;
        let base = self.base.clone();
        let uses_them = |many: &Sample| {
            subject.is_work(many) && !many.behaves_like(&base) && is_affordable(&base, many)
        };
        self.keep_if(Condition::ManyFiles, input, uses_them)?;
        Ok(())
    }
}

fn has_deed(sample: &Sample, deed: Deed) -> bool {
    deliberate::deeds(&sample.input, &sample.run).contains(&deed)
}

fn regular_files(input: &Input) -> Vec<FilePath> {
    let regular = input
        .files
        .iter()
        .filter(|(_, node)| node.content().is_some());
    regular.map(|(path, _)| path.clone()).collect()
}

fn written_files(sample: &Sample) -> impl Iterator<Item = (&FilePath, &Node)> {
    let files = sample.run.behaviour.files.iter();
    files.filter(|(_, node)| node.content().is_some())
}

fn created_files(sample: &Sample) -> Vec<FilePath> {
    let paths = written_files(sample).map(|(path, _)| path);
    let created = paths.filter(|path| !sample.input.files.contains_key(path));
    created.cloned().collect()
}

/// The given regular files that the program changed, as it left them.
fn edited_files(sample: &Sample) -> impl Iterator<Item = (&FilePath, &Node)> {
    let was_file =
        |path: &FilePath| matches!(sample.input.files.get(path), Some(Node::File { .. }));
    written_files(sample).filter(move |(path, _)| was_file(path))
}

/// `input` with this mode on each regular file, if it has any.
fn with_modes(input: &Input, mode: u16) -> Option<Input> {
    let mut changed = input.clone();
    for path in regular_files(input) {
        changed.set_mode(&path, mode);
    }
    changed.sets_modes().then_some(changed)
}

/// Whether a file that the program wrote ends up with the `mode` that all given files had.
fn passes_mode_on(sample: &Sample, mode: u16) -> bool {
    written_files(sample).any(|(path, _)| {
        let left = sample
            .run
            .details
            .metadata
            .get(path)
            .and_then(|left| left.mode);
        left.is_none_or(|left| left == mode)
    })
}

/// Puts `prefix` ahead of the name of each of `paths`. A name with a dash follows `--`, or `./` if `as_path` is set.
fn renamed(input: &Input, paths: &[FilePath], prefix: &[u8], as_path: bool) -> Input {
    let new_name = |old: &Bytes| Bytes::from([prefix, old].concat());
    let is_renamed = |arg: &Bytes| paths.iter().any(|path| path.relative() == arg);
    let mut input = input.clone();
    for path in paths {
        if let Ok(new_path) = FilePath::new(false, new_name(path.relative()))
            && let Some(node) = input.files.remove(path)
        {
            input.files.insert(new_path, node);
        }
    }
    let lead: &[u8] = if as_path { b"./" } else { b"" };
    for step in &mut input.steps {
        let first = step.args.iter().position(is_renamed);
        for arg in step.args.iter_mut().filter(|arg| is_renamed(arg)) {
            *arg = [lead, &new_name(arg)].concat().into();
        }
        if let Some(first) = first.filter(|_| prefix == b"-" && !as_path) {
            step.args.insert(first, "--".into());
        }
    }
    input
}
