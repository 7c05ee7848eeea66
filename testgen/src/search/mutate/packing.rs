//! Compressed forms of a file, which many programs read as they would the file itself.

use std::io::{Cursor, Read, Write};

use flate2::{
    Compression,
    read::{GzDecoder, ZlibDecoder},
    write::{GzEncoder, ZlibEncoder},
};
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{binary, content};
use crate::search::values::Source;

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// The levels give stored, fixed and dynamic blocks, which a decoder has separate code for.
const LEVELS: [u32; 5] = [0, 1, 6, 6, 9];
const MAX_BLOCKS: usize = 4096;
/// The first byte of nearly every zlib stream.
const ZLIB_START: u8 = 0x78;
/// Data that unpacks to more is left as it is.
const MAX_UNPACKED: u64 = 256 << 10;

/// The content as a gzip or zip file, unless it is empty or is such a file already.
pub fn pack(source: &mut Source, bytes: &[u8]) -> Option<Vec<u8>> {
    if bytes.is_empty() || bytes.starts_with(ZIP_MAGIC) || bytes.starts_with(GZIP_MAGIC) {
        return None;
    }
    let level = source.rng.choice(LEVELS)?;
    if source.one_in(3) {
        gzip(bytes, level)
    } else {
        zip(source, bytes, level)
    }
}

fn gzip(bytes: &[u8], level: u32) -> Option<Vec<u8>> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::new(level));
    packed.write_all(bytes).ok()?;
    packed.finish().ok()
}

fn zip(source: &mut Source, bytes: &[u8], level: u32) -> Option<Vec<u8>> {
    let options = SimpleFileOptions::default().last_modified_time(DateTime::default());
    let options = match level {
        0 => options.compression_method(CompressionMethod::Stored),
        level => options.compression_level(Some(level.into())),
    };
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("file", options).ok()?;
    let block_size = if source.one_in(3) {
        source.rng.usize(16..2048)
    } else {
        bytes.len()
    };
    for block in bytes.chunks(block_size).take(MAX_BLOCKS) {
        archive.write_all(block).ok()?;
        // Each flush ends a block.
        archive.flush().ok()?;
    }
    Some(archive.finish().ok()?.into_inner())
}

/// Changes what the data holds compressed, and packs that again: as gzip, as a member of a zip, or as a zlib stream
/// anywhere in it.
pub fn edit_inside(source: &mut Source, data: &[u8]) -> Option<Vec<u8>> {
    if data.starts_with(GZIP_MAGIC) {
        return gzip(&edited(source, GzDecoder::new(data))?, 6);
    }
    if data.starts_with(ZIP_MAGIC) {
        return edit_member(source, data);
    }
    let has_header = |at: &usize| {
        let check = data
            .get(at + 1)
            .map(|byte| u16::from_be_bytes([ZLIB_START, *byte]));
        check.is_some_and(|check| check.is_multiple_of(31))
    };
    let starts: Vec<_> = memchr::memchr_iter(ZLIB_START, data)
        .filter(has_header)
        .collect();
    let start = source.rng.choice(starts)?;
    let mut stream = ZlibDecoder::new(&data[start..]);
    let mut packed = ZlibEncoder::new(data[..start].to_vec(), Compression::default());
    packed.write_all(&edited(source, &mut stream)?).ok()?;
    let rest = &data[start + stream.total_in() as usize..];
    Some([&packed.finish().ok()?[..], rest].concat())
}

fn edit_member(source: &mut Source, data: &[u8]) -> Option<Vec<u8>> {
    let mut old = ZipArchive::new(Cursor::new(data)).ok()?;
    let chosen = source.rng.choice(0..old.len())?;
    let mut new = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..old.len() {
        let member = old.by_index(index).ok()?;
        let options = SimpleFileOptions::default().last_modified_time(DateTime::default());
        if index == chosen {
            new.start_file(member.name(), options).ok()?;
            new.write_all(&edited(source, member)?).ok()?;
        } else {
            new.raw_copy_file_touch(member, DateTime::default(), None)
                .ok()?;
        }
    }
    Some(new.finish().ok()?.into_inner())
}

/// All that `unpacked` gives, with one change.
fn edited(source: &mut Source, unpacked: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = unpacked.take(MAX_UNPACKED).read_to_end(&mut bytes).ok()?;
    if binary::is_binary(&bytes) {
        binary::edit_bytes(source, &mut bytes);
    } else {
        content::edit_bytes(source, &mut bytes);
    }
    ((size as u64) < MAX_UNPACKED).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harvest::Interface;

    #[test]
    fn data_that_is_changed_inside_still_unpacks() {
        let interface = Interface::default();
        let source = &mut Source::new(&interface, 1);
        let text = b"one two three\n";
        let mut zlib = ZlibEncoder::new(b"head".to_vec(), Compression::default());
        zlib.write_all(text).unwrap();
        let zlib = [&zlib.finish().unwrap()[..], b"tail"].concat();
        let unpack = |data: &[u8]| {
            let mut bytes = Vec::new();
            if let Ok(mut archive) = ZipArchive::new(Cursor::new(data)) {
                archive
                    .by_index(0)
                    .unwrap()
                    .read_to_end(&mut bytes)
                    .unwrap();
            } else if let Some(stream) = data.strip_prefix(b"head") {
                let stream = stream.strip_suffix(b"tail").unwrap();
                ZlibDecoder::new(stream).read_to_end(&mut bytes).unwrap();
            } else {
                GzDecoder::new(data).read_to_end(&mut bytes).unwrap();
            }
            bytes
        };
        for packed in [gzip(text, 6).unwrap(), zip(source, text, 6).unwrap(), zlib] {
            let changed = (0..8).filter(|_| unpack(&edit_inside(source, &packed).unwrap()) != text);
            assert!(changed.count() > 4);
        }
    }
}
