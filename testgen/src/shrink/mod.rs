//! Makes an input smaller while something stays true of it.

mod conditions;
mod fine;

use crate::{Bytes, Input, Node};

/// One way to cut an input: the cut with this number, or `None` when there are no more.
pub type Cuts = fn(&Input, usize) -> Option<Input>;

/// Coarse cuts come first, since each one that holds saves many fine ones.
pub const ALL: &[Cuts] = &[
    drop_step,
    conditions::drop_one,
    drop_terminal,
    drop_key,
    drop_message,
    make_printable,
    conditions::halve_files,
    drop_file,
    drop_variable,
    drop_args::<2>,
    drop_args::<1>,
    cut::<1>,
    cut::<2>,
    cut::<4>,
    cut::<8>,
    cut::<16>,
    make_printable,
];

/// Takes away only whole files, variables and contents.
pub const TIDY: &[Cuts] = &[drop_file, drop_variable, cut::<1>];

/// Takes away only what picks a feature of the program: steps, conditions, keys, variables and arguments.
pub const CHOICES: &[Cuts] = &[
    drop_step,
    conditions::drop_one,
    conditions::halve_files,
    drop_terminal,
    drop_key,
    drop_variable,
    drop_args::<2>,
    drop_args::<1>,
];

/// Cuts down to single words and characters. These cuts are meant to follow [`ALL`].
pub const FINE: &[Cuts] = &[
    fine::drop_lines,
    fine::pipe_a_file,
    fine::drop_column,
    fine::strip_brackets,
    fine::abbreviate,
    fine::drop_words,
    fine::replace_with_digit,
    fine::drop_characters,
];

/// Joins options with their values. This comes last, since nothing more can be cut from what it joins.
pub const COMPACT: &[Cuts] = &[fine::attach_value];

/// Shrinks `input`, asking `holds` at most `runs` times.
pub fn shrink<E>(
    mut input: Input,
    passes: &[Cuts],
    mut runs: usize,
    mut holds: impl FnMut(&Input) -> Result<bool, E>,
) -> Result<Input, E> {
    for pass in passes {
        let mut number = 0;
        while runs > 0
            && let Some(smaller) = pass(&input, number)
        {
            if cost(&smaller) < cost(&input) {
                runs -= 1;
                if holds(&smaller)? {
                    // The next cut now has the number of the one that was made.
                    input = smaller;
                    continue;
                }
            }
            number += 1;
        }
    }
    Ok(input)
}

/// Orders inputs by how hard they are to read: any text comes ahead of any binary input, and then the smaller one.
fn cost(input: &Input) -> (bool, usize) {
    (!input.is_text(), input.size())
}

fn drop_step(input: &Input, number: usize) -> Option<Input> {
    if input.steps.len() <= 1 || number >= input.steps.len() {
        return None;
    }
    let mut smaller = input.clone();
    smaller.steps.remove(number);
    Some(smaller)
}

fn drop_terminal(input: &Input, number: usize) -> Option<Input> {
    if !input.has_terminal() {
        return None;
    }
    let mut smaller = input.clone();
    smaller.steps.get_mut(number)?.scene.terminal = None;
    Some(smaller)
}

/// Removes the item with this number, counting through `lists` in turn and through each list from its end.
fn remove_nth<'a, T: 'a>(
    lists: impl Iterator<Item = &'a mut Vec<T>>,
    mut number: usize,
) -> Option<T> {
    for list in lists {
        if number < list.len() {
            return Some(list.remove(list.len() - 1 - number));
        }
        number -= list.len();
    }
    None
}

fn drop_key(input: &Input, number: usize) -> Option<Input> {
    let mut smaller = input.clone();
    let steps = smaller.steps.iter_mut();
    let terminals = steps.filter_map(|step| step.scene.terminal.as_mut());
    remove_nth(terminals.map(|terminal| &mut terminal.keys), number)?;
    Some(smaller)
}

fn drop_message(input: &Input, number: usize) -> Option<Input> {
    let mut smaller = input.clone();
    let steps = smaller.steps.iter_mut();
    let scripts = steps.flat_map(|step| step.scene.scripts_mut());
    remove_nth(scripts.map(|(_, script)| script), number)?;
    Some(smaller)
}

fn drop_file(input: &Input, number: usize) -> Option<Input> {
    let mut smaller = input.clone();
    smaller.remove_file(input.files.keys().nth(number)?);
    Some(smaller)
}

fn drop_variable(input: &Input, number: usize) -> Option<Input> {
    let name = input.variable_names().nth(number)?;
    let mut smaller = input.clone();
    smaller.env.remove(name);
    for step in &mut smaller.steps {
        step.env.remove(name);
    }
    Some(smaller)
}

/// Some neighbouring arguments of one step.
struct ArgWindow<'a> {
    step: usize,
    /// The place of the first of them in the step.
    at: usize,
    args: &'a [Bytes],
}

/// Every `length` neighbouring arguments of every step, in order.
fn arg_windows(input: &Input, length: usize) -> impl Iterator<Item = ArgWindow<'_>> {
    let steps = input.steps.iter().enumerate();
    steps.flat_map(move |(step, given)| {
        let windows = given.args.windows(length).enumerate();
        windows.map(move |(at, args)| ArgWindow { step, at, args })
    })
}

/// Drops one argument, or an option with the word after it.
fn drop_args<const COUNT: usize>(input: &Input, number: usize) -> Option<Input> {
    let may_go = |window: &ArgWindow| COUNT == 1 || window.args[0].starts_with(b"-");
    let ArgWindow { step, at, .. } = arg_windows(input, COUNT).filter(may_go).nth(number)?;
    let mut smaller = input.clone();
    smaller.steps[step].args.drain(at..at + COUNT);
    Some(smaller)
}

/// Puts a letter in the place of each byte that is not text.
fn make_printable(input: &Input, number: usize) -> Option<Input> {
    if number > 0 {
        return None;
    }
    let mut plain = input.clone();
    let is_plain = |byte: &u8| byte.is_ascii_graphic() || b" \n\t\r".contains(byte);
    let printable = |byte: &u8| if is_plain(byte) { *byte } else { b'x' };
    for text in plain.texts_mut().filter(|text| !text.is_text()) {
        *text = text.iter().map(printable).collect::<Vec<_>>().into();
    }
    Some(plain)
}

/// Removes one of `PARTS` parts from one content, last part first, by whole lines where it has enough.
fn cut<const PARTS: usize>(input: &Input, number: usize) -> Option<Input> {
    let mut smaller = input.clone();
    let stdins = smaller.steps.iter_mut().map(|step| &mut step.stdin);
    let files = smaller.files.values_mut().filter_map(Node::content_mut);
    let content = stdins.chain(files).nth(number / PARTS)?;
    let mut pieces: Vec<_> = content.split_inclusive(|&byte| byte == b'\n').collect();
    if pieces.len() < 2 {
        pieces = content.chunks(1).collect();
    }
    let part = PARTS - 1 - number % PARTS;
    pieces.drain(pieces.len() * part / PARTS..pieces.len() * (part + 1) / PARTS);
    *content = pieces.concat().into();
    Some(smaller)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FilePath, Step};

    fn cluttered() -> Input {
        let mut step = Step::new(["-a", "1", "--keep", "x"]);
        step.stdin = "one\ntwo\nneedle\nfour\n".into();
        let mut input = Input {
            steps: vec![Step::new(["first"]), step],
            ..Input::default()
        };
        input.env.insert("A".into(), "b".into());
        input
            .files
            .insert(FilePath::parse("spare").unwrap(), Node::file("unused"));
        input
    }

    #[test]
    fn only_what_matters_is_left() {
        let holds = |input: &Input| {
            let matters = |step: &Step| {
                step.args.contains(&"--keep".into()) && step.stdin.contains_slice(b"needle\n")
            };
            Ok::<_, ()>(input.steps.iter().any(matters))
        };
        let mut expected = Step::new(["--keep"]);
        expected.stdin = "needle\n".into();
        assert_eq!(shrink(cluttered(), ALL, 200, holds), Ok(expected.into()));
    }

    #[test]
    fn whatever_holds_the_result_is_valid_was_accepted_and_is_no_larger() {
        for mut rng in (0..500).map(fastrand::Rng::with_seed) {
            let bytes = |rng: &mut fastrand::Rng| -> Bytes {
                (0..rng.usize(..30))
                    .filter_map(|_| rng.choice(*b"-ab2,[]\"=\n\n\x01\xff"))
                    .collect::<Vec<_>>()
                    .into()
            };
            let mut given = cluttered();
            given
                .steps
                .push(Step::new((0..rng.usize(..5)).map(|_| bytes(&mut rng))));
            for step in &mut given.steps {
                step.stdin = bytes(&mut rng);
            }
            given.files.insert(
                FilePath::parse("in/here").unwrap(),
                Node::file(bytes(&mut rng)),
            );
            let mut accepted = given.clone();
            let share = rng.u8(..);
            let holds = |input: &Input| {
                input.validate()?;
                let holds = rng.u8(..) < share;
                if holds {
                    accepted = input.clone();
                }
                Ok::<_, crate::InvalidInput>(holds)
            };
            let shrunk = shrink(given.clone(), &[ALL, FINE].concat(), 1000, holds).unwrap();
            assert!(
                shrunk == accepted && shrunk.size() <= given.size(),
                "{given:?}"
            );
        }
    }

    #[test]
    fn a_column_goes_with_the_number_that_picks_a_later_one() {
        let picks_seven = |input: &Input| {
            let step = &input.steps[0];
            let column = step
                .args
                .get(1)
                .and_then(|arg| arg.as_str()?.parse::<usize>().ok()?.checked_sub(1));
            let text = step.stdin.as_str().unwrap_or_default();
            Ok::<_, ()>(
                text.lines()
                    .any(|line| column.and_then(|at| line.split(',').nth(at)) == Some("7")),
            )
        };
        let table = |column, text: &str| {
            Input::from(Step {
                stdin: text.into(),
                ..Step::new(["--field", column])
            })
        };
        assert_eq!(
            shrink(table("3", "a,b,c,d\nx,y,7,z\n"), FINE, 200, picks_seven),
            Ok(table("1", "7\n"))
        );
    }

    #[test]
    fn the_number_of_runs_is_bounded() {
        let mut asked = 0;
        let refuse = |_: &Input| {
            asked += 1;
            Ok::<_, ()>(false)
        };
        assert_eq!(shrink(cluttered(), ALL, 5, refuse), Ok(cluttered()));
        assert_eq!(asked, 5);
    }
}
