//! Reads a screen as an executor renders it: its rows, with each change of style as one whole SGR sequence, and at the
//! end a sequence that places or hides the cursor.

const ESCAPE: u8 = 0x1b;
/// The characters that a prompt ends with, ahead of one space.
const PROMPT_ENDS: [char; 7] = ['?', ':', '>', ']', ')', '$', '#'];

/// Splits a screen into stretches of text, each with the escape sequence that follows it.
pub fn pieces(mut screen: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        if screen.is_empty() {
            return None;
        }
        let text_end = memchr::memchr(ESCAPE, screen).unwrap_or(screen.len());
        let text = screen.split_off(..text_end)?;
        let final_letter = screen.iter().position(u8::is_ascii_alphabetic);
        let sequence = screen.split_off(..final_letter.map_or(screen.len(), |at| at + 1))?;
        Some((text, sequence))
    })
}

/// The screen's text, without its escape sequences.
pub fn plain(screen: &[u8]) -> Vec<u8> {
    pieces(screen).flat_map(|(text, _)| text).copied().collect()
}

pub fn has_style(screen: &[u8]) -> bool {
    pieces(screen).any(|(_, sequence)| sequence.ends_with(b"m"))
}

/// Whether the screen shows no more than the end of `text`, wherever the lines break.
pub fn shows_only(screen: &[u8], text: &[u8]) -> bool {
    !has_style(screen) && visible(text).ends_with(&visible(&plain(screen)))
}

/// The last row, if it ends as a prompt does and the cursor waits one space after it.
pub fn prompt(screen: &[u8]) -> Option<String> {
    let (_, placing) = pieces(screen).last()?;
    let (_, column) = str::from_utf8(placing).ok()?.split_once(';')?;
    let column: usize = column.strip_suffix('H')?.parse().ok()?;
    let text = String::from_utf8(plain(screen)).ok()?;
    let row = text.lines().last()?.trim_end();
    let is_prompt = row.ends_with(PROMPT_ENDS) && column == row.chars().count() + 2;
    is_prompt.then(|| row.into())
}

fn visible(text: &[u8]) -> String {
    let is_visible = |c: &char| !c.is_whitespace() && !c.is_control();
    String::from_utf8_lossy(text)
        .chars()
        .filter(is_visible)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_known_by_its_end_and_by_the_cursor() {
        assert_eq!(prompt(b"a\nSure?\x1b[2;7H").as_deref(), Some("Sure?"));
        assert_eq!(prompt(b"Sure?\x1b[2;1H"), None);
        assert_eq!(prompt(b"Sure.\x1b[1;7H"), None);
    }

    #[test]
    fn line_breaks_do_not_count_and_styles_do() {
        assert!(shows_only(b"tw\no\x1b[2;2H", b"one two\n"));
        assert!(!shows_only(b"one\x1b[1;4H", b"one two\n"));
        assert!(!shows_only(b"\x1b[0;1mtwo\x1b[0m", b"one two\n"));
    }
}
