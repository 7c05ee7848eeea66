//! Gives an input what an option's description speaks of, so that the option has something to act on.
//!
//! `--ignore-case` does nothing until two words differ only in case, and no branch of the program says so.

use super::{Draft, Mutator, args, content, surroundings};
use crate::{
    Bytes, Node,
    harvest::{Flag, usage},
    search::{parts, trees},
};

/// How some words of descriptions start, and the change that each calls for. A repository comes last, since it
/// records the files that there are by then.
const OCCASIONS: &[(&[&str], Mutator)] = &[
    (&["case", "upper", "lower", "capital"], change_case),
    (&["hidden", "dot"], add_hidden_file),
    (&["link", "symlink", "dereference"], add_link),
    (&["empty"], add_empty_file),
    (&["empty", "blank", "squeeze"], add_blank_lines),
    (&["space", "whitespace", "tab", "trailing"], respace),
    (&["crlf", "carriage"], end_lines_with_crlf),
    (&["nul"], end_lines_with_nul),
    (&["duplicate", "repeat", "identical", "uniq"], repeat_line),
    (&["wrap", "truncat", "chop", "fold"], lengthen_line),
    (&["ansi", "escape", "control"], colour_line),
    (&["unicode", "utf", "accent", "multibyte"], content::accent),
    (&["git", "vcs"], surroundings::commit_files),
];
const SPACINGS: [&[u8]; 4] = [b"  ", b"\t", b" \t ", b"    "];
/// A line of this length is wider than any usual screen or page.
const LONG_LINE: usize = 200;

/// Whether the option's description speaks of anything that an input can be given.
pub fn is_described(flag: &Flag) -> bool {
    !flag.named_files.is_empty() || OCCASIONS.iter().any(|(stems, _)| flag.speaks_of(stems))
}

/// Gives the draft most of what the option's description speaks of.
pub fn provide(draft: &mut Draft, flag: &Flag) {
    if draft.input.files.len() < 2 {
        surroundings::grow_wanted_tree(draft);
    }
    if let Some(named) = draft.source.rng.choice(&flag.named_files) {
        draft.source.add_named_file(named, &mut draft.input);
    }
    for (stems, change) in OCCASIONS {
        if flag.speaks_of(stems) && !draft.source.one_in(3) {
            change(draft);
        }
    }
}

/// Makes an argument or a line differ only in case from something that the program reads.
fn change_case(draft: &mut Draft) -> Option<()> {
    let recase = draft.source.rng.choice([
        parts::with_swapped_case,
        <[u8]>::to_ascii_uppercase,
        <[u8]>::to_ascii_lowercase,
    ])?;
    if !draft.source.interface.subjects.folders && draft.source.one_in(3) {
        return change_line(draft, |line| [line, b"\n", &recase(line)].concat());
    }
    let word = Bytes::from(recase(&draft.source.own_word(&draft.input)?));
    let options = usage::options(draft.source.interface, draft.step());
    let takes_any_word =
        |option: &&usage::OptionUse| option.flag.takes_value() && option.flag.choices.is_empty();
    let valued = Vec::from_iter(options.iter().filter(takes_any_word));
    match draft.source.rng.choice(valued) {
        Some(option) if !draft.source.one_in(4) => {
            let spelt = draft.spell_option(option.flag, word.as_str());
            draft.step().args.splice(option.args.clone(), spelt);
        }
        _ => args::replace_program(draft, word),
    }
    Some(())
}

fn add_hidden_file(draft: &mut Draft) -> Option<()> {
    let name = draft.source.rng.choice([".secret", ".cache/entry"])?;
    let content = draft.source.document().content;
    add_to_tree(draft, name, Node::file(content))
}

fn add_empty_file(draft: &mut Draft) -> Option<()> {
    let node = draft.source.rng.choice([Node::Dir, Node::file("")])?;
    let name = draft.source.rng.choice(["empty", "void"])?;
    add_to_tree(draft, name, node)
}

fn add_to_tree(draft: &mut Draft, name: &str, node: Node) -> Option<()> {
    draft.source.interface.subjects.folders.then_some(())?;
    let folder = trees::any_folder(draft.source, &draft.input);
    trees::add(&mut draft.input, format!("{folder}{name}"), node);
    Some(())
}

fn add_link(draft: &mut Draft) -> Option<()> {
    if draft.source.interface.subjects.folders {
        trees::add_link(draft.source, &mut draft.input)
    } else {
        surroundings::change_file_kind(draft)
    }
}

fn add_blank_lines(draft: &mut Draft) -> Option<()> {
    change_line(draft, |line| [line, b"\n\n\n \n"].concat())
}

/// Puts other white space at a line's ends and between its words.
fn respace(draft: &mut Draft) -> Option<()> {
    let spacing = draft.source.rng.choice(SPACINGS)?;
    change_line(draft, |line| {
        let words = Vec::from_iter(line.split(|byte| *byte == b' '));
        [spacing, &words.join(spacing), spacing].concat()
    })
}

fn repeat_line(draft: &mut Draft) -> Option<()> {
    change_line(draft, |line| [line; 3].join(&b'\n'))
}

fn lengthen_line(draft: &mut Draft) -> Option<()> {
    change_line(draft, |line| {
        vec![line; LONG_LINE.div_ceil(line.len() + 1)].join(&b' ')
    })
}

fn colour_line(draft: &mut Draft) -> Option<()> {
    change_line(draft, |line| [b"\x1b[31m", line, b"\x1b[0m\x07"].concat())
}

fn end_lines_with_crlf(draft: &mut Draft) -> Option<()> {
    end_lines_with(draft, "\r\n")
}

fn end_lines_with_nul(draft: &mut Draft) -> Option<()> {
    end_lines_with(draft, "\0")
}

fn end_lines_with(draft: &mut Draft, end: &str) -> Option<()> {
    content::transform(draft, |_, text| {
        Some(str::from_utf8(text).ok()?.replace('\n', end).into())
    })
}

/// Replaces one line of a text by what `change` makes of it. Neither has a line end.
fn change_line(draft: &mut Draft, change: impl FnOnce(&[u8]) -> Vec<u8>) -> Option<()> {
    content::transform(draft, |source, text| {
        // Binary data has no lines to speak of.
        str::from_utf8(text).ok()?;
        let line = content::line_around(text, source.rng.choice(0..text.len())?);
        let changed = change(&text[line.clone()]);
        Some([&text[..line.start], &changed, &text[line.end..]].concat())
    })
}
