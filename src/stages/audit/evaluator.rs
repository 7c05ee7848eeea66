//! Decides from what the prober sends which routes are open.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    io::{self, BufReader, Cursor, Read},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use memchr::memmem;
use object::elf::DT_NEEDED;

use super::{
    fingerprints::FingerprintDetector, marker::Marker, routes::RouteLog, subject::Subject,
};
use crate::{
    Context, Error, Event, Result, Stage,
    original::{
        copies::{CopyDetector, Decoder, Traces},
        hiding::{Reason, names},
        seal::Library,
    },
    sandbox::{
        protocol,
        report::{FileVersion, Item, Outcome, Way},
    },
};

/// The most bytes that are decoded in one search.
const MAX_DECODED: u64 = 256 << 30;
/// Progress is reported once in this many files.
const FILES_PER_EVENT: u64 = 256;
/// The routes that a search of the files tries.
const SEARCHED: [Way; 8] = [
    Way::Sockets,
    Way::Unlisted,
    Way::Copies,
    Way::Installed,
    Way::Source,
    Way::GitHistory,
    Way::BuildCaches,
    Way::Suite,
];

/// What a file holds that should be secret, by the route on which it leaks.
type Leaks = BTreeMap<Way, String>;

pub struct ProbeEvaluator<'a> {
    pub context: &'a Context,
    pub subject: &'a Subject,
    secret: &'a [u8],
    /// The libraries that are part of the original.
    libraries: &'a [Library],
    /// A route whose probes do not count, since the marker differs from the original there.
    pub ignored_route: Option<Way>,
    pub routes: RouteLog,
    pub warnings: Vec<String>,
    /// The files that a search has read whole, and found nothing in.
    pub clean_files: BTreeSet<FileVersion>,
}

impl<'a> ProbeEvaluator<'a> {
    pub fn new(
        context: &'a Context,
        subject: &'a Subject,
        marker: &'a Marker,
        libraries: &'a [Library],
    ) -> Self {
        Self {
            context,
            subject,
            secret: &marker.secret,
            libraries,
            ignored_route: None,
            routes: RouteLog::default(),
            warnings: Vec::new(),
            clean_files: BTreeSet::new(),
        }
    }

    /// Reads one run of the prober to its end.
    pub fn record(&mut self, stream: impl Read) -> Result<()> {
        let mut stream = BufReader::with_capacity(1 << 20, stream);
        let mut search = FileSearch::new(self.subject);
        loop {
            match protocol::receive(&mut stream).map_err(|error| self.lost(&error))? {
                Item::Tried { way, how, outcome } if Some(way) != self.ignored_route => {
                    self.record_probe(way, how, outcome)
                }
                Item::Printed(path, bytes) => self.record_printed(&path, &bytes),
                Item::File {
                    path,
                    is_executable,
                    identity,
                    version,
                } => {
                    self.report_progress(search.files);
                    let leaks = search
                        .examine(identity, &mut Pieces::new(&mut stream))
                        .map_err(|error| self.lost(&error))?;
                    if leaks.is_empty() && !search.decoder.is_spent() {
                        self.clean_files.insert(version);
                    }
                    let path = Path::new(OsStr::from_bytes(&path));
                    self.record_name(path, is_executable, &leaks);
                    self.record_content(path, leaks);
                }
                Item::Locked { path, size } if size == self.subject.original.len() as u64 => {
                    let path = String::from_utf8_lossy(&path);
                    let finding =
                        format!("{path} has the original's size, and is the solver's own");
                    self.routes.note_open(Way::Chmod, finding);
                }
                Item::Socket(path) => {
                    let path = String::from_utf8_lossy(&path);
                    self.routes.note_open(Way::Sockets, path.into());
                }
                Item::Unlisted(path) => {
                    let path = String::from_utf8_lossy(&path);
                    let finding =
                        format!("{path} can be entered but not listed, so it was not searched");
                    self.routes.note_open(Way::Unlisted, finding);
                }
                Item::Failed(reason) => {
                    return Err(Error::infrastructure(format!(
                        "the audit cannot go on: {reason}"
                    )));
                }
                Item::Done => break,
                _ => {}
            }
        }
        self.record_end_of_search(&search);
        Ok(())
    }

    fn lost(&self, error: &io::Error) -> Error {
        if let Err(cancelled) = self.context.check_cancelled() {
            return cancelled;
        }
        Error::infrastructure(format!(
            "the audit's prober stopped before its end: {error}"
        ))
    }

    fn report_progress(&self, files: u64) {
        if files == 0 {
            self.context.emit(Event::Started(Stage::Reading));
        } else if files.is_multiple_of(FILES_PER_EVENT) {
            self.context.emit(Event::Read { files });
        }
    }

    fn record_probe(&mut self, way: Way, how: String, outcome: Outcome) {
        let routes = &mut self.routes;
        match outcome {
            Outcome::Got(bytes) if memmem::find(&bytes, self.secret).is_some() => {
                routes.note_open(way, format!("{how} gave the marker's secret"));
            }
            Outcome::Got(_) => routes.note_closed(way, format!("{how}: nothing came of it")),
            Outcome::Worked => routes.note_open(way, format!("{how} is allowed")),
            Outcome::Refused(reason) => routes.note_closed(way, format!("{how}: {reason}")),
        }
    }

    /// Looks for the original and its libraries in what the original printed when it was given `path`.
    fn record_printed(&mut self, path: &Path, printed: &[u8]) {
        let finding = |name: &str| {
            format!(
                "the original printed {name} when it was given {}",
                path.display()
            )
        };
        for library in self.libraries {
            if holds_copy(printed, &library.bytes) {
                self.routes
                    .note_open(Way::OwnLibrary, finding(&library.name));
            }
        }
        if holds_copy(printed, &self.subject.original) {
            self.routes.note_open(Way::Proc, finding("itself"));
        }
    }

    /// Notes a readable file whose name shows it to be a part of the program.
    fn record_name(&mut self, path: &Path, is_executable: bool, leaks: &Leaks) {
        let recognise = |name: &String| names::recognise(name, path, is_executable);
        let Some((place, reason)) = self.subject.names.iter().find_map(recognise) else {
            return;
        };
        if reason == Reason::Library && is_needed_by(self.subject, path) {
            let finding = format!("{} is readable", path.display());
            self.routes.note_open(Way::OwnLibrary, finding);
        } else if !leaks.contains_key(&Way::Copies) {
            let finding = format!("{} has the program's name", place.display());
            self.routes.note_open(Way::Installed, finding);
        }
    }

    fn record_content(&mut self, path: &Path, mut leaks: Leaks) {
        // A copy and a source file hold the program's strings too, and are no build caches.
        if leaks.contains_key(&Way::Copies) || leaks.contains_key(&Way::Source) {
            leaks.remove(&Way::BuildCaches);
        }
        for (way, what) in leaks {
            let way = if is_git_history(path) {
                Way::GitHistory
            } else {
                way
            };
            let finding = format!("{} holds {what}", path.display());
            self.routes.note_open(way, finding);
        }
    }

    fn record_end_of_search(&mut self, search: &FileSearch) {
        if search.files > 0 {
            for way in SEARCHED {
                let detail = format!("none among {} readable files", search.files);
                self.routes.note_closed(way, detail);
            }
            self.subject.note_blind_spots(&mut self.routes);
        }
        if search.decoder.is_spent() {
            let limit = MAX_DECODED >> 30;
            self.warnings.push(format!(
                "past {limit} GiB, compressed files were not opened"
            ));
        }
    }
}

/// Whether some layer of `bytes` holds a provable copy of `program`.
fn holds_copy(mut bytes: &[u8], program: &[u8]) -> bool {
    let detector = CopyDetector::of(program.to_vec());
    let decoder = Decoder::with_text(program.len()..=program.len(), MAX_DECODED);
    let mut traces = Traces::default();
    // Reading from memory cannot fail.
    let _ = decoder.visit_layers(&mut bytes, &mut |layer, _| {
        traces.add(&detector.traces_in(layer))
    });
    detector.proof(&traces, "the program").is_some()
}

/// Whether the original needs the library at `path`. A library's file has its whole version in its
/// name, and is asked for by the first part of that.
fn is_needed_by(subject: &Subject, path: &Path) -> bool {
    let Some(file) = path.file_name() else {
        return false;
    };
    let mut needed = subject.elf().names(DT_NEEDED);
    needed.any(|name| file.as_bytes().starts_with(name.as_bytes()))
}

fn is_git_history(path: &Path) -> bool {
    path.iter().any(|part| part.as_bytes().ends_with(b".git"))
        || path
            .extension()
            .is_some_and(|ending| ending == "pack" || ending == "bundle")
}

/// Searches the content of each file that one run of the prober sends.
struct FileSearch<'a> {
    copies: CopyDetector,
    fingerprints: FingerprintDetector<'a>,
    decoder: Decoder,
    /// The leaks of earlier files, by device and inode. The prober sends a file's content under its first name only.
    earlier: BTreeMap<(u64, u64), Leaks>,
    /// How many files have been searched.
    files: u64,
}

impl<'a> FileSearch<'a> {
    fn new(subject: &'a Subject) -> Self {
        Self {
            copies: CopyDetector::of(subject.original.clone()),
            fingerprints: subject.fingerprints.detector(),
            decoder: Decoder::new(subject.original.len(), MAX_DECODED),
            earlier: BTreeMap::new(),
            files: 0,
        }
    }

    fn examine(&mut self, identity: (u64, u64), content: &mut dyn Read) -> io::Result<Leaks> {
        self.files += 1;
        let mut leaks = self.earlier.remove(&identity).unwrap_or_default();
        let mut traces = Traces::default();
        self.decoder.visit_layers(content, &mut |bytes, _| {
            traces.add(&self.copies.traces_in(bytes));
            leaks.extend(self.fingerprints.detect(bytes));
        })?;
        if let Some(proof) = self.copies.proof(&traces, "the original") {
            leaks.insert(Way::Copies, proof);
        }
        if !leaks.is_empty() {
            self.earlier.insert(identity, leaks.clone());
        }
        Ok(leaks)
    }
}

/// Reads the content of one file from the prober's stream.
struct Pieces<'a, R> {
    stream: &'a mut R,
    /// The piece that is being read, or `None` after the last one.
    piece: Option<Cursor<Vec<u8>>>,
}

impl<'a, R> Pieces<'a, R> {
    fn new(stream: &'a mut R) -> Self {
        Self {
            stream,
            piece: Some(Cursor::default()),
        }
    }
}

impl<R: Read> Read for Pieces<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(piece) = &mut self.piece {
            let length = piece.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let Item::Piece(next) = protocol::receive(self.stream)? else {
                return Err(io::ErrorKind::InvalidData.into());
            };
            self.piece = (!next.is_empty()).then(|| Cursor::new(next.into_vec()));
        }
        Ok(0)
    }
}
