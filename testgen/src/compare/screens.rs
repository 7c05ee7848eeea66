//! Shows two screens side by side, and says where their text, style and cursor differ.

use unicode_width::UnicodeWidthChar;

use crate::{scene::screen, text};

/// At most this many columns and rows of each screen are shown.
const SHOWN_COLUMNS: usize = 56;
const SHOWN_ROWS: usize = 30;

/// The names of the SGR attributes, by their codes.
const ATTRIBUTES: [&str; 10] = [
    "",
    "bold",
    "faint",
    "italic",
    "underlined",
    "blinking",
    "",
    "inverse",
    "",
    "struck",
];
/// The names of the basic colours, by the last digits of their codes.
const COLOURS: [&str; 8] = [
    "black", "red", "green", "yellow", "blue", "magenta", "cyan", "white",
];

#[derive(PartialEq, Eq)]
struct Cell {
    character: char,
    /// The parameters of the SGR sequence that applies.
    style: String,
}

struct Screen {
    rows: Vec<Vec<Cell>>,
    /// Where the cursor is, in words.
    cursor: String,
}

/// A cell's place on a screen, counted from 0.
#[derive(Clone, Copy, Default)]
struct Spot {
    row: usize,
    column: usize,
}

/// One line of the table in which the screens are shown.
struct TableRow {
    mark: char,
    number: String,
    old: String,
    new: String,
}

impl Screen {
    fn parse(rendered: &[u8]) -> Self {
        let mut rows = Vec::new();
        let mut row = Vec::new();
        let mut style = String::new();
        let mut cursor = "hidden".to_owned();
        for (text, sequence) in screen::pieces(rendered) {
            for character in String::from_utf8_lossy(text).chars() {
                if character == '\n' {
                    rows.push(std::mem::take(&mut row));
                } else {
                    let style = style.clone();
                    row.push(Cell { character, style });
                }
            }
            let sequence = String::from_utf8_lossy(sequence.get(2..).unwrap_or_default());
            if let Some(parameters) = sequence.strip_suffix('m') {
                let after_reset = parameters.trim_start_matches('0').trim_start_matches(';');
                style = after_reset.into();
            } else if let Some(place) = sequence.strip_suffix('H')
                && let Some((row, column)) = place.split_once(';')
            {
                cursor = format!("at row {}, column {}", text::line(row), text::line(column));
            }
        }
        rows.push(row);
        Self { rows, cursor }
    }

    /// A row past the screen's end is empty.
    fn row(&self, row: usize) -> &[Cell] {
        self.rows.get(row).map_or(&[], Vec::as_slice)
    }

    fn cell(&self, spot: Spot) -> Option<&Cell> {
        self.row(spot.row).get(spot.column)
    }

    fn style(&self, spot: Spot) -> &str {
        self.cell(spot).map_or("", |cell| &cell.style)
    }

    fn text(&self, row: usize) -> String {
        let text: String = self.row(row).iter().map(|cell| cell.character).collect();
        text.trim_end().to_owned()
    }
}

/// Two screens beside one another, escaped. `!` starts a row whose text differs, and `~` one whose style alone does.
pub fn side_by_side(old: &[u8], new: &[u8]) -> String {
    let old = Screen::parse(old);
    let new = Screen::parse(new);
    let first_difference = spots(&old, &new).find(|spot| old.cell(*spot) != new.cell(*spot));
    let focus = first_difference.unwrap_or_default();

    let mut shown = render(&table(&old, &new, focus));
    if let Some(letters) = text::unlike_letters(&old.text(focus.row), &new.text(focus.row)) {
        shown += &format!("@@ row {}: {letters} @@\n", focus.row + 1);
    }
    if let Some(spot) = spots(&old, &new).find(|spot| old.style(*spot) != new.style(*spot)) {
        let place = format!("row {}, character {}", spot.row + 1, spot.column + 1);
        shown += &format!("-{place}: {}\n", style_in_words(old.style(spot)));
        shown += &format!("+{place}: {}\n", style_in_words(new.style(spot)));
    }
    if old.cursor != new.cursor {
        shown += &format!("-cursor {}\n+cursor {}\n", old.cursor, new.cursor);
    }
    shown
}

fn height(old: &Screen, new: &Screen) -> usize {
    old.rows.len().max(new.rows.len())
}

/// Every spot at which either screen has a cell, in reading order.
fn spots(old: &Screen, new: &Screen) -> impl Iterator<Item = Spot> {
    (0..height(old, new)).flat_map(|row| {
        let length = old.row(row).len().max(new.row(row).len());
        (0..length).map(move |column| Spot { row, column })
    })
}

/// A heading, and the rows of both screens, scrolled so that `focus` is in view.
fn table(old: &Screen, new: &Screen, focus: Spot) -> Vec<TableRow> {
    let top = focus.row.saturating_sub(SHOWN_ROWS * 3 / 4);
    let left = if focus.column < SHOWN_COLUMNS - 8 {
        0
    } else {
        focus.column - SHOWN_COLUMNS / 2
    };
    // Of several rows that are blank on both screens, the first stands for all.
    let is_blank = |row: usize| old.row(row).is_empty() && new.row(row).is_empty();
    let is_shown = |row: &usize| *row == top || !is_blank(*row) || !is_blank(row - 1);

    let mut table = vec![TableRow {
        mark: ' ',
        number: String::new(),
        old: "original".into(),
        new: "rewrite".into(),
    }];
    for row in (top..height(old, new)).filter(is_shown).take(SHOWN_ROWS) {
        let mark = if old.text(row) != new.text(row) {
            '!'
        } else if old.row(row) != new.row(row) {
            '~'
        } else {
            ' '
        };
        table.push(TableRow {
            mark,
            number: (row + 1).to_string(),
            old: excerpt(old.row(row), left),
            new: excerpt(new.row(row), left),
        });
    }
    table
}

/// As much of a row as fits, from the column `left` on.
fn excerpt(row: &[Cell], left: usize) -> String {
    let mut shown = String::new();
    if left > 0 && !row.is_empty() {
        shown.push('…');
    }
    for cell in row.iter().skip(left) {
        if width(&shown) >= SHOWN_COLUMNS {
            return shown + "…";
        }
        shown += &text::block(cell.character.to_string()).replace('\t', "\\t");
    }
    shown
}

fn render(table: &[TableRow]) -> String {
    let widest = table.iter().map(|row| width(&row.old)).max().unwrap_or(0);
    let mut shown = String::new();
    for row in table {
        let padding = " ".repeat(widest - width(&row.old));
        let line = format!(
            "{}{:>3} │{}{padding} │{}",
            row.mark, row.number, row.old, row.new
        );
        shown.push_str(line.trim_end());
        shown.push('\n');
    }
    shown
}

fn width(text: &str) -> usize {
    text.chars().map(|c| c.width().unwrap_or(0)).sum()
}

/// Reads SGR parameters, so that `1;31` becomes `bold red`.
fn style_in_words(parameters: &str) -> String {
    let mut codes = parameters
        .split(';')
        .filter_map(|code| code.parse::<usize>().ok());
    let mut words = Vec::new();
    while let Some(code) = codes.next() {
        let is_background = matches!(code / 10, 4 | 10);
        let on = if is_background { "on " } else { "" };
        if let Some(attribute) = ATTRIBUTES.get(code) {
            words.push(attribute.to_string());
        } else if let Some(colour) = COLOURS.get(code % 10) {
            let bright = if code >= 90 { "bright " } else { "" };
            words.push(format!("{on}{bright}{colour}"));
        } else {
            words.push(format!("{on}{}", extended_colour(&mut codes)));
        }
    }
    if words.is_empty() {
        "plain".into()
    } else {
        words.join(" ")
    }
}

/// Reads what follows the code 38 or 48: `5` and a colour's number, or `2` and its red, green and blue.
fn extended_colour(codes: &mut impl Iterator<Item = usize>) -> String {
    if codes.next() == Some(5) {
        return format!("colour {}", codes.next().unwrap_or(0));
    }
    let digits: String = codes.take(3).map(|part| format!("{part:02x}")).collect();
    format!("#{digits}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_style_and_cursor_are_each_shown() {
        let shown = side_by_side(
            "日本語です\n\x1b[0;1;31mred\x1b[0m\nold\x1b[3;4H".as_bytes(),
            "日本語です\n\x1b[0;48;5;99mred\x1b[0m\nnew\x1b[?25l".as_bytes(),
        );
        let expected = [
            "     │original   │rewrite",
            "   1 │日本語です │日本語です",
            "~  2 │red        │red",
            "!  3 │old        │new",
            "-row 2, character 1: bold red",
            "+row 2, character 1: on colour 99",
            "-cursor at row 3, column 4",
            "+cursor hidden\n",
        ];
        assert_eq!(shown, expected.join("\n"));
    }

    #[test]
    fn a_tab_in_a_stored_screen_moves_no_column() {
        assert!(side_by_side(b"a\tb", b"a b").contains("│a\\tb     │a b"));
    }
}
