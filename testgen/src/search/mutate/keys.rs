//! Mutations of a terminal, and of what is typed at it.

use super::Draft;
use crate::{
    Input,
    scene::{Key, Terminal},
    search::{terminal::Typing, values::Source},
};

/// What nearly every full-screen program knows, and nobody documents.
const USUAL: [&str; 12] = [
    "<Enter>",
    "<Up>",
    "<Down>",
    "<Left>",
    "<Right>",
    "<Space>",
    "<Tab>",
    "<PageDown>",
    "<PageUp>",
    "<Backspace>",
    "<C-c>",
    "q",
];
/// Texts to type, as at a prompt or in a search.
const TYPED: [&str; 8] = ["1", "2", "5", "a", "e", "the", "line", "zz"];
/// The columns and rows of a terminal.
const SIZES: [(u16, u16); 6] = [(80, 24), (40, 12), (40, 12), (20, 6), (132, 30), (33, 9)];
const COUNTS: [&str; 4] = ["2", "3", "15", "50"];
const MAX_KEYS: usize = 14;
const MAX_ANSWER: usize = 40;

pub fn usual() -> impl Iterator<Item = Key> {
    USUAL
        .into_iter()
        .flat_map(|key| Key::try_from(key.to_owned()))
}

fn any_key(source: &mut Source) -> Option<Key> {
    let spelling = match source.rng.u32(..16) {
        0 => source.rng.choice(TYPED)?.into(),
        1 | 2 => format!("{}<Enter>", source.rng.choice(TYPED)?),
        3..=5 => source.rng.choice(USUAL)?.into(),
        _ => {
            let named = source.interface.keys.iter().chain(&source.shortcuts);
            let documented = source.rng.choice(Vec::from_iter(named));
            let usual = source.rng.choice(USUAL)?;
            documented.map_or(usual, Key::spelling).into()
        }
    };
    Key::try_from(spelling).ok()
}

/// What a user gives at a prompt, spelt as a key: a word of the input or of the docs, a number, a file or an option.
fn answer(source: &mut Source, input: &mut Input) -> Option<String> {
    let text = match source.rng.u32(..8) {
        0..=2 => source.own_word(input)?,
        3 | 4 => source.value(None, input),
        5 => source.option_spelling()?,
        _ => source.rng.choice(TYPED)?.into(),
    };
    let is_typable = |text: &&str| text.len() <= MAX_ANSWER && !text.contains(char::is_control);
    Some(text.as_str().filter(is_typable)?.replace('<', "<lt>"))
}

/// A command from the docs, with its argument and Enter.
fn documented_command(source: &mut Source, input: &mut Input) -> Option<String> {
    let command = source.rng.choice(&source.interface.typed_commands)?;
    let mut spelling = command.word.clone();
    if command.takes_argument {
        spelling = format!("{spelling} {}", answer(source, input)?);
    }
    Some(spelling + "<Enter>")
}

/// Keys that belong together: a command, a key with a count or a letter, or a prompt with an answer that may be edited.
fn phrase(source: &mut Source, input: &mut Input) -> Option<Vec<Key>> {
    let any = |source: &mut Source| Some(any_key(source)?.spelling().to_owned());
    let spellings = match source.rng.u32(..12) {
        0 => vec![source.rng.choice(COUNTS)?.into(), any(source)?],
        1 => vec![any(source)?, source.rng.choice(["a", "b"])?.into()],
        2 => vec![answer(source, input)? + "<Enter>"],
        3 => vec![
            any(source)?,
            answer(source, input)?,
            any(source)?,
            any(source)?,
        ],
        4..8 => vec![any(source)?, answer(source, input)? + "<Enter>"],
        _ => vec![documented_command(source, input)?],
    };
    let keys = spellings.into_iter().map(Key::try_from);
    keys.collect::<Result<_, _>>().ok()
}

/// Puts an input that is aimed at something else on a screen, if that is where the program does its work. Many
/// options act only once a key is typed.
pub(super) fn show_on_screen(draft: &mut Draft) {
    let has_keys = !draft.step().scene.keys().is_empty();
    if draft.source.terminal.typing() == Typing::Mostly && !has_keys && !draft.source.one_in(6) {
        change(draft);
    }
}

/// Changes the step's terminal, the more often the more the program uses one. Says whether a terminal that the step
/// already had was changed.
pub(super) fn vary(draft: &mut Draft) -> bool {
    let had_terminal = draft.step().scene.terminal.is_some();
    let has_keys = !draft.step().scene.keys().is_empty();
    let typing = draft.source.terminal.typing();
    // Every other mutator keeps the keys of its parent, so they would spread through the corpus if none were taken off.
    let loses_terminal = match typing {
        Typing::Mostly => false,
        Typing::Often => has_keys && draft.source.one_in(4),
        Typing::Seldom => has_keys && !draft.source.one_in(8),
        Typing::Never => has_keys,
    };
    if loses_terminal {
        draft.step().scene.terminal = None;
        return false;
    }
    let is_due = match typing {
        Typing::Mostly => !draft.source.one_in(if had_terminal { 3 } else { 8 }),
        Typing::Often => has_keys || draft.source.one_in(32),
        Typing::Seldom => has_keys || draft.source.one_in(64),
        Typing::Never => had_terminal && draft.source.one_in(6),
    };
    is_due && change(draft).is_some() && had_terminal
}

/// Changes the terminal's size or keys. A step that has no terminal gets one, unless it is a server.
fn change(draft: &mut Draft) -> Option<()> {
    let source = &mut *draft.source;
    if draft.input.steps[draft.focus].scene.server.is_some() {
        return None;
    }
    let takes_keys = source.terminal.typing() != Typing::Never;
    let wants_phrase = takes_keys && source.rng.u32(..5) < 2;
    let drawn = wants_phrase.then(|| phrase(source, &mut draft.input));
    let phrase = drawn.flatten().unwrap_or_default();
    let scene = &mut draft.input.steps[draft.focus].scene;
    let is_new = scene.terminal.is_none();
    let terminal = scene.terminal.get_or_insert_with(Terminal::default);
    let keys = &mut terminal.keys;
    let count = keys.len();
    let at = source.rng.usize(..=count);
    if is_new || !takes_keys || source.one_in(8) {
        (terminal.cols, terminal.rows) = source.rng.choice(SIZES)?;
    }
    match source.rng.u32(..8) {
        _ if !takes_keys => {}
        drawn if !phrase.is_empty() => {
            let at = if drawn < 2 { at } else { count };
            keys.splice(at..at, phrase);
        }
        0 if at < count => {
            keys.remove(at);
        }
        1 if at < count => {
            let repeats = vec![keys[at].clone(); source.rng.usize(1..6)];
            keys.splice(at..at, repeats);
        }
        2 => keys.insert(at, any_key(source)?),
        3 => {
            let donated = draft.donor.steps.last()?.scene.keys();
            keys.truncate(at);
            keys.extend_from_slice(donated);
        }
        _ => {
            for _ in 0..source.rng.usize(1..=3) {
                keys.extend(any_key(source));
            }
        }
    }
    keys.truncate(MAX_KEYS.max(count));
    Some(())
}
