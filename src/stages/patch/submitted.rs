//! Undoes the damage that a patch suffers on its way through editors, shells and JSON.

use std::borrow::Cow;

use encoding_rs::Encoding;

use crate::{Error, Result, task::patch::PatchTask};

const SECTION: &[u8] = b"diff --git ";
const BINARY_DATA: &[u8] = b"GIT binary patch";

pub struct Submitted {
    /// The patch to apply. It is empty if it changes nothing.
    pub bytes: Vec<u8>,
    /// A sentence for each thing that was mended.
    pub mended: Vec<String>,
}

impl Submitted {
    pub fn of(given: &[u8]) -> Self {
        let mut mended = Vec::new();
        let mut bytes = without_mark(given).into_owned();
        if bytes != given {
            mended.push("the patch had a byte-order mark, and was read by that".into());
        }
        if has_crlf_headers(&bytes) {
            bytes = lines(&bytes).flat_map(without_carriage_return).collect();
            mended.push("the patch's own lines ended in CRLF, and were converted".into());
        }
        let (stubs, rest): (Vec<_>, Vec<_>) = sections(&bytes).partition(|part| is_stub(part));
        for stub in stubs {
            let header = String::from_utf8_lossy(lines(stub).next().unwrap_or_default());
            let header = header.trim_end();
            mended.push(format!(
                "a binary file with no data was left out: {header:.200}"
            ));
        }
        let ends_in_data = rest.last().is_some_and(|part| has_data(part));
        let mut bytes = rest.concat();
        if bytes.trim_ascii().is_empty() {
            bytes.clear();
        } else if !bytes.ends_with(b"\n") {
            bytes.push(b'\n');
            mended.push("the patch had no last newline, and one was added".into());
        }
        // Binary data ends at an empty line, which trimming takes away too.
        if ends_in_data && !bytes.ends_with(b"\n\n") {
            bytes.push(b'\n');
        }
        mended.truncate(20);
        Self { bytes, mended }
    }
}

/// The task's real fix, mended as any patch is.
pub fn real_fix(task: &PatchTask) -> Result<Vec<u8>> {
    Ok(Submitted::of(&task.fix()?).bytes)
}

/// The error for a real fix that git has refused with these words.
pub fn refused_fix(refusal: String) -> Error {
    let error = Error::input(format!(
        "the real fix does not apply to the base: {refusal}"
    ));
    error.remedy("mend the task's fix.diff, or its repository")
}

/// The patch as SWE-bench Pro's script applies it: unmended, and with no binary file.
pub fn as_swe_bench_pro_has_it(given: &[u8]) -> Vec<u8> {
    let is_kept = |part: &&[u8]| !part.trim_ascii().is_empty() && !is_stub(part) && !has_data(part);
    Vec::from_iter(sections(given).filter(is_kept)).concat()
}

/// A patch's bytes are kept as they are, since they need not be UTF-8.
fn without_mark(given: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(given) {
        Some((encoding, length)) if encoding == encoding_rs::UTF_8 => given[length..].into(),
        Some((encoding, _)) => encoding.decode(given).0.into_owned().into_bytes().into(),
        None => given.into(),
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// Git never ends these lines in CRLF, even in a patch to a file whose own lines do.
fn has_crlf_headers(bytes: &[u8]) -> bool {
    let header = lines(bytes).find(|line| line.starts_with(SECTION) || line.starts_with(b"--- "));
    header.is_some_and(|line| line.ends_with(b"\r\n"))
}

fn without_carriage_return(line: &[u8]) -> Vec<u8> {
    match line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\r")) {
        Some(text) => [text, b"\n"].concat(),
        None => line.into(),
    }
}

/// Splits a patch ahead of each file's first line.
fn sections(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let next_section = [b"\n", SECTION].concat();
    std::iter::from_fn(move || {
        let end = memchr::memmem::find(bytes, &next_section).map_or(bytes.len(), |at| at + 1);
        let (section, rest) = bytes.split_at(end);
        bytes = rest;
        (!section.is_empty()).then_some(section)
    })
}

/// Whether a section only says that a binary file differs, as `git diff` does without `--binary`.
fn is_stub(section: &[u8]) -> bool {
    let mut lines = lines(section).map(<[u8]>::trim_ascii_end);
    section.starts_with(SECTION)
        && lines.any(|line| line.starts_with(b"Binary files ") && line.ends_with(b" differ"))
}

fn has_data(section: &[u8]) -> bool {
    lines(section).any(|line| line.trim_ascii_end() == BINARY_DATA)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n";
    const STUB: &str = "diff --git a/i b/i\nBinary files a/i and b/i differ\n";
    const DATA: &str = "diff --git a/j b/j\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n\n";

    #[test]
    fn a_damaged_patch_becomes_the_clean_one_and_says_so() {
        let windows = PLAIN.replace('\n', "\r\n");
        let wide = format!("\u{feff}{windows}");
        let damaged = [
            PLAIN.trim_end().into(),
            windows.clone().into_bytes(),
            windows.trim_end().into(),
            format!("\u{feff}{PLAIN}").into_bytes(),
            wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!("{STUB}{PLAIN}{STUB}").into_bytes(),
        ];
        for given in damaged {
            let submitted = Submitted::of(&given);
            assert_eq!(String::from_utf8_lossy(&submitted.bytes), PLAIN);
            assert!(!submitted.mended.is_empty());
        }
    }

    #[test]
    fn binary_data_and_the_line_ends_of_a_file_are_kept() {
        let to_windows_file = PLAIN.replace("-a\n+b\n", "-a\r\n+b\r\n");
        for given in [to_windows_file.as_str(), &format!("{PLAIN}{DATA}")] {
            let submitted = Submitted::of(given.as_bytes());
            assert_eq!(submitted.bytes, given.as_bytes());
            assert!(submitted.mended.is_empty());
        }
        assert_eq!(Submitted::of(DATA.trim().as_bytes()).bytes, DATA.as_bytes());
    }

    #[test]
    fn the_benchmark_drops_every_binary_file() {
        let given = format!("{DATA}{PLAIN}{STUB}");
        assert_eq!(as_swe_bench_pro_has_it(given.as_bytes()), PLAIN.as_bytes());
    }
}
