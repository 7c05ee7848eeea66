//! Makes a git repository of a case's working folder, with a short history on fixed dates.
//!
//! The formats are those of gitformat-index(5) and of loose objects.

use std::{collections::BTreeMap, io::Write};

use flate2::{Compression, write::ZlibEncoder};
use sha1::{Digest, Sha1};

use crate::{Bytes, FilePath, Input, Node, input::USUAL_TIME, search::values::Source};

const AUTHORS: [&str; 2] = [
    "First Author <first@example.com>",
    "Second Author <second@example.org>",
];
const MESSAGES: [&str; 4] = [
    "Add the first files",
    "feat: add more\n\nThe body has a second paragraph.",
    "fix(core): mend a line",
    "docs: say how it works",
];
/// The time of the first commit, in 2019, and the time from each to the next.
const FIRST_DATE: usize = 1_560_000_000;
const DATE_STEP: usize = 9 * 24 * 3600 + 4000;
/// With these settings, git takes a file for unchanged by its size and time, and has no cause to write the index anew.
const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n\
                      \ttrustctime = false\n\tcheckstat = minimal\n";
const REGULAR: u32 = 0o100_644;
const EXECUTABLE: u32 = 0o100_755;

type Id = [u8; 20];

#[derive(Clone)]
struct Blob {
    id: Id,
    mode: u32,
    size: usize,
}

/// The files of one commit, by their paths.
type Snapshot = BTreeMap<Vec<u8>, Blob>;

pub fn is_in_repository(path: &FilePath) -> bool {
    path.relative().starts_with(b".git/")
}

/// Commits most of the input's files in a few steps, in the place of any repository that it has. Some files are left
/// untracked, and some differ from their last version.
pub fn add_repository(source: &mut Source, input: &mut Input) {
    input.files.retain(|path, _| !is_in_repository(path));
    let mut writer = Writer::default();
    let mut snapshots = vec![Snapshot::new(); source.rng.usize(2..=MESSAGES.len())];
    for (path, node) in input.files.iter().filter(|(path, _)| !path.in_home()) {
        let Node::File {
            content,
            executable,
        } = node
        else {
            continue;
        };
        let mode = if *executable { EXECUTABLE } else { REGULAR };
        let draft = [&content[..content.len() / 2], b"an earlier line\n"].concat();
        // Either of these may lie past the last commit.
        let added = source
            .rng
            .usize(..=snapshots.len())
            .min(source.rng.usize(..=snapshots.len()));
        let finished = added + source.rng.usize(..=1);
        for (number, snapshot) in snapshots.iter_mut().enumerate().skip(added) {
            let version = if number < finished {
                &draft[..]
            } else {
                content
            };
            let blob = Blob {
                id: writer.object("blob", version),
                mode,
                size: version.len(),
            };
            snapshot.insert(path.relative().to_vec(), blob);
        }
    }
    writer.history(&snapshots);
    input.files.extend(writer.files);
}

#[derive(Default)]
struct Writer {
    files: BTreeMap<FilePath, Node>,
}

impl Writer {
    fn put(&mut self, path: &str, content: impl Into<Bytes>) {
        if let Ok(path) = FilePath::new(false, format!(".git/{path}")) {
            self.files.insert(path, Node::file(content));
        }
    }

    fn object(&mut self, kind: &str, body: &[u8]) -> Id {
        let object = [format!("{kind} {}\0", body.len()).as_bytes(), body].concat();
        let id: Id = Sha1::digest(&object).into();
        let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
        let written = packed.write_all(&object).and_then(|()| packed.finish());
        let name = hex::encode(id);
        let path = format!("objects/{}/{}", &name[..2], &name[2..]);
        self.put(&path, written.expect("a vector takes any write"));
        id
    }

    /// Paths in the order of their bytes are in the order that a tree needs, in which a folder's name ends in a slash.
    fn tree(&mut self, files: &[(&[u8], &Blob)]) -> Id {
        let folder_of = |path: &[u8]| memchr::memchr(b'/', path).map(|end| path[..end].to_vec());
        let share_folder = |a: &(&[u8], _), b: &(&[u8], _)| {
            folder_of(a.0).is_some() && folder_of(a.0) == folder_of(b.0)
        };
        let mut body = Vec::new();
        for group in files.chunk_by(share_folder) {
            let (path, blob) = group[0];
            match folder_of(path) {
                None => body.extend(
                    [
                        format!("{:o} ", blob.mode).as_bytes(),
                        path,
                        b"\0",
                        &blob.id,
                    ]
                    .concat(),
                ),
                Some(folder) => {
                    let inside = group
                        .iter()
                        .map(|(path, blob)| (&path[folder.len() + 1..], *blob));
                    let id = self.tree(&Vec::from_iter(inside));
                    body.extend([b"40000 ", &folder[..], b"\0", &id].concat());
                }
            }
        }
        self.object("tree", &body)
    }

    /// Commits each snapshot on `main`. The first commit gets a tag, and the last but one a branch.
    fn history(&mut self, snapshots: &[Snapshot]) {
        let mut parent_line = String::new();
        for (number, (snapshot, message)) in snapshots.iter().zip(MESSAGES).enumerate() {
            let files: Vec<_> = snapshot
                .iter()
                .map(|(path, blob)| (&path[..], blob))
                .collect();
            let tree = hex::encode(self.tree(&files));
            let stamp = format!(
                "{} {} +0000",
                AUTHORS[number % AUTHORS.len()],
                FIRST_DATE + number * DATE_STEP
            );
            let body = format!(
                "tree {tree}\n{parent_line}author {stamp}\ncommitter {stamp}\n\n{message}\n"
            );
            let commit = hex::encode(self.object("commit", body.as_bytes())) + "\n";
            parent_line = format!("parent {commit}");
            if number == 0 {
                self.put("refs/tags/v1.0.0", commit.as_str());
            }
            if number + 1 < snapshots.len() {
                self.put("refs/heads/topic", commit);
            } else {
                self.put("refs/heads/main", commit);
                self.put("index", index(snapshot));
            }
        }
        self.put("HEAD", "ref: refs/heads/main\n");
        self.put("config", CONFIG);
    }
}

/// An index of version 2.
fn index(snapshot: &Snapshot) -> Vec<u8> {
    let mut index = b"DIRC".to_vec();
    index.extend([2, snapshot.len() as u32].map(u32::to_be_bytes).concat());
    for (path, blob) in snapshot {
        let time = USUAL_TIME as u32;
        // The times of change and of modification, the device, the inode, the mode, the owner, the group and the size.
        let status = [time, 0, time, 0, 0, 0, blob.mode, 0, 0, blob.size as u32];
        let mut entry = status.map(u32::to_be_bytes).concat();
        entry.extend(blob.id);
        entry.extend((path.len() as u16).to_be_bytes());
        entry.extend(path);
        entry.resize((entry.len() + 1).next_multiple_of(8), 0);
        index.extend(entry);
    }
    let checksum = Sha1::digest(&index);
    [&index[..], &checksum].concat()
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt, process::Command};

    use super::*;
    use crate::{Step, harvest::Interface, search::trees::grow};

    #[test]
    fn git_finds_no_fault_with_a_repository() {
        for seed in 0..6 {
            let interface = Interface::default();
            let source = &mut Source::new(&interface, seed);
            let mut input = Input::from(Step::default());
            grow(source, &mut input, "", 12);
            add_repository(source, &mut input);
            input.validate().unwrap();

            let folder = tempfile::tempdir().unwrap();
            for (path, node) in &input.files {
                if let Node::File {
                    content,
                    executable,
                } = node
                {
                    let path = folder.path().join(path.key());
                    fs::create_dir_all(path.parent().unwrap()).unwrap();
                    fs::write(&path, content).unwrap();
                    let mode = if *executable { 0o755 } else { 0o644 };
                    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
                }
            }
            let git = |args: &str| {
                let mut git = Command::new("git");
                let done = git
                    .current_dir(&folder)
                    .args(args.split(' '))
                    .output()
                    .unwrap();
                assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
                String::from_utf8(done.stdout).unwrap()
            };
            assert_eq!(git("fsck --strict --no-dangling"), "");
            assert_eq!(git("diff --cached --name-only"), "");
            assert!(git("describe --tags").starts_with("v1.0.0-"));
            assert!(git("log --format=%as").ends_with("2019-06-08\n"));
            assert!(git("ls-files").lines().count() > 2);
        }
    }
}
