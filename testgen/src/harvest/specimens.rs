//! Small valid files of common binary formats, for a program whose project ships no sample of what it reads.

use std::io::Write;

use flate2::{Compression, Crc, write::ZlibEncoder};

use super::Document;
use crate::patterns::pattern;

/// The width and the height of each image.
const SIDE: u8 = 8;

struct Format {
    /// How docs speak of the format.
    names: &'static str,
    extension: &'static str,
    magic: &'static [u8],
    make: fn() -> Vec<Vec<u8>>,
}

const FORMATS: [Format; 6] = [
    Format {
        names: "png|image files?|an image",
        extension: "png",
        magic: b"\x89PNG",
        make: || [(0, 1), (2, 3), (3, 1), (6, 4)].map(png).into(),
    },
    Format {
        names: "jpe?g",
        extension: "jpg",
        magic: b"\xff\xd8",
        make: || vec![jpeg(1), jpeg(3)],
    },
    Format {
        names: "gif",
        extension: "gif",
        magic: b"GIF8",
        make: || vec![gif(1), gif(3)],
    },
    Format {
        names: "bmp",
        extension: "bmp",
        magic: b"BM",
        make: || vec![bmp()],
    },
    Format {
        names: "p[gpn]m",
        extension: "pnm",
        magic: b"P6",
        make: || vec![pnm("P5", 1), pnm("P6", 3)],
    },
    Format {
        names: "wav",
        extension: "wav",
        magic: b"RIFF",
        make: || vec![wav(1), wav(2)],
    },
];

/// Files of each format that `docs` name, unless one of the `samples` is of that format.
pub fn lacking(docs: &str, samples: &[Document]) -> Vec<Document> {
    let mut specimens = Vec::new();
    for format in &FORMATS {
        let is_named = pattern(&format!(r"(?i)\b(?:{})s?\b", format.names)).is_match(docs);
        if is_named
            && !samples
                .iter()
                .any(|sample| sample.content.starts_with(format.magic))
        {
            for (number, content) in (1..).zip((format.make)()) {
                specimens.push(Document::new(
                    format!("sample{number}.{}", format.extension),
                    content,
                ));
            }
        }
    }
    specimens
}

/// Bytes with a pattern, each below `limit`.
fn ramp(count: usize, limit: usize) -> Vec<u8> {
    (0..count)
        .map(|at| ((at * 37 + at / 5) % limit) as u8)
        .collect()
}

fn pixels(channels: usize, limit: usize) -> Vec<u8> {
    ramp(usize::from(SIDE).pow(2) * channels, limit)
}

fn png((colour_type, channels): (u8, usize)) -> Vec<u8> {
    const INDEXED: u8 = 3;
    let limit = if colour_type == INDEXED { 4 } else { 256 };
    let mut rows = Vec::new();
    for row in pixels(channels, limit).chunks(usize::from(SIDE) * channels) {
        rows.push(0);
        rows.extend(row);
    }
    let header = [0, 0, 0, SIDE, 0, 0, 0, SIDE, 8, colour_type, 0, 0, 0];
    let mut chunks = vec![
        (b"IHDR", header.to_vec()),
        (b"gAMA", 45_455u32.to_be_bytes().into()),
    ];
    if colour_type == INDEXED {
        chunks.extend([
            (b"PLTE", ramp(12, 256)),
            (b"tRNS", vec![0, 128]),
            (b"bKGD", vec![1]),
        ]);
    }
    chunks.extend([
        (b"pHYs", vec![0, 0, 11, 19, 0, 0, 11, 19, 1]),
        (b"tIME", vec![7, 208, 1, 2, 3, 4, 5]),
        (b"tEXt", b"Title\0A sample".into()),
        (
            b"zTXt",
            [&b"Comment\0\0"[..], &zlib(b"packed words")].concat(),
        ),
        (b"IDAT", zlib(&rows)),
        (b"IEND", Vec::new()),
    ]);
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, data) in chunks {
        let named = [&name[..], &data].concat();
        let mut crc = Crc::new();
        crc.update(&named);
        file.extend((data.len() as u32).to_be_bytes());
        file.extend(named);
        file.extend(crc.sum().to_be_bytes());
    }
    file
}

fn zlib(data: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    let packed = encoder.write_all(data).and_then(|()| encoder.finish());
    packed.expect("memory takes every write")
}

/// A baseline JPEG of one block. Its Huffman tables are chosen so that each coefficient takes one byte.
fn jpeg(components: u8) -> Vec<u8> {
    let huffman = |class: u8, codes: &[(usize, u8)]| {
        let mut table = vec![0; 17];
        table[0] = class << 4;
        for (length, symbol) in codes {
            table[*length] += 1;
            table.push(*symbol);
        }
        table
    };
    let mut frame = vec![8, 0, SIDE, 0, SIDE, components];
    let mut scan = vec![components];
    for id in 1..=components {
        frame.extend([id, 0x11, 0]);
        scan.extend([id, 0]);
    }
    scan.extend([0, 63, 0]);
    let segments = [
        (0xe0, b"JFIF\0\x01\x01\0\0\x01\0\x01\0\0".to_vec()),
        (0xfe, b"A sample".into()),
        (0xdb, [vec![0], vec![24; 64]].concat()),
        (0xc0, frame),
        (0xc4, huffman(0, &[(4, 4)])),
        (0xc4, huffman(1, &[(4, 4), (8, 0)])),
        (0xda, scan),
    ];
    let mut file = vec![0xff, 0xd8];
    for (marker, data) in segments {
        file.extend([0xff, marker]);
        file.extend((data.len() as u16 + 2).to_be_bytes());
        file.extend(data);
    }
    const END_OF_BLOCK: u8 = 0x10;
    for component in 0..components {
        file.extend([13 - 5 * component, 10, 3, END_OF_BLOCK]);
    }
    file.extend([0xff, 0xd9]);
    file
}

/// With a code size of 7, each code is one byte, and so few pixels never make the codes grow.
fn gif(frames: u8) -> Vec<u8> {
    const CLEAR: u8 = 0x80;
    const END: u8 = 0x81;
    let mut file = b"GIF89a".to_vec();
    file.extend([SIDE, 0, SIDE, 0, 0xf6, 0, 0]);
    file.extend(ramp(3 * 128, 256));
    for frame in 0..frames {
        file.extend([0x21, 0xf9, 4, frame % 2, 10, 0, 0, 0]);
        file.extend([0x2c, 0, 0, 0, 0, SIDE, 0, SIDE, 0, 0]);
        file.extend([7, SIDE * SIDE + 2, CLEAR]);
        file.extend(pixels(1, 4 + usize::from(frame)));
        file.extend([END, 0]);
    }
    file.push(b';');
    file
}

fn bmp() -> Vec<u8> {
    const HEADERS_SIZE: u32 = 54;
    const ONE_PLANE_OF_24_BITS: u32 = 24 << 16 | 1;
    let pixels = pixels(3, 256);
    let size = pixels.len() as u32;
    let side = u32::from(SIDE);
    let of_file = [HEADERS_SIZE + size, 0, HEADERS_SIZE];
    let of_image = [
        40,
        side,
        side,
        ONE_PLANE_OF_24_BITS,
        0,
        size,
        2835,
        2835,
        0,
        0,
    ];
    let mut file = b"BM".to_vec();
    file.extend(
        of_file
            .into_iter()
            .chain(of_image)
            .flat_map(u32::to_le_bytes),
    );
    file.extend(pixels);
    file
}

fn pnm(magic: &str, channels: usize) -> Vec<u8> {
    let header = format!("{magic}\n{SIDE} {SIDE}\n255\n");
    [header.into_bytes(), pixels(channels, 256)].concat()
}

/// Sound of 16 bits a sample.
fn wav(channels: u32) -> Vec<u8> {
    const RATE: u32 = 8000;
    const PCM: u32 = 1;
    let sound = ramp(512, 256);
    let size = sound.len() as u32;
    let frame_size = 2 * channels;
    let format = [
        16,
        channels << 16 | PCM,
        RATE,
        RATE * frame_size,
        16 << 16 | frame_size,
    ];
    let mut file = b"RIFF".to_vec();
    file.extend((36 + size).to_le_bytes());
    file.extend(b"WAVEfmt ");
    file.extend(format.into_iter().flat_map(u32::to_le_bytes));
    file.extend(b"data");
    file.extend(size.to_le_bytes());
    file.extend(sound);
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_supplied_if_the_docs_name_it_and_no_sample_has_it() {
        let samples = [Document::new("own", &b"GIF87a"[..])];
        let made = lacking("Turns GIFs into a BMP, with no waves.", &samples);
        let names: Vec<_> = made.iter().map(|made| made.name.as_str()).collect();
        assert_eq!(names, ["sample1.bmp"]);
    }
}
