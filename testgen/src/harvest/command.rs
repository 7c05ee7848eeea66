//! Finds the program's subcommands by asking for the help of each, and decides whose each option is.

use super::{Flag, further_help, help::HelpLines, operands, options, probe, subcommands};
use crate::{Bytes, Executor};

const MAX_SUBCOMMANDS: usize = 200;
const MAX_LEVELS: usize = 4;

/// The program itself, or one of its subcommands.
#[derive(Debug, Default)]
pub(crate) struct Command {
    /// The words that name it, such as `remote add`.
    pub path: Vec<String>,
    pub flags: Vec<Flag>,
    pub operands: Vec<Flag>,
}

impl Command {
    fn from_help(path: Vec<String>, help: &str, docs: &str) -> Self {
        Self {
            path,
            flags: options::flags(help, docs),
            operands: operands::find(help),
        }
    }

    pub fn words(&self) -> impl Iterator<Item = Bytes> {
        self.path.iter().map(|word| word.as_str().into())
    }

    /// The command's option that is spelt `name`.
    pub fn flag(&self, name: &[u8]) -> Option<&Flag> {
        self.flags.iter().find(|flag| flag.is_spelt(name))
    }

    /// Whether the command only prints the program's help or version.
    pub fn is_about_the_program(&self) -> bool {
        self.path
            .iter()
            .any(|word| options::is_about_the_program(word))
    }

    /// Whether this is a subcommand, and `args` start with its words.
    pub(super) fn is_named_by(&self, args: &[Bytes]) -> bool {
        let mut pairs = self.path.iter().zip(args);
        (1..=args.len()).contains(&self.path.len())
            && pairs.all(|(word, arg)| arg[..] == *word.as_bytes())
    }

    fn has_option(&self, flag: &Flag) -> bool {
        self.flag(flag.name().as_bytes()).is_some()
    }
}

/// Gives the program itself and its subcommands, level by level, and the text of all of their help.
pub fn find_all<E: Executor>(
    program: &E,
    docs: &str,
    help_lines: &mut HelpLines,
) -> Result<(Vec<Command>, String), E::Error> {
    let mut all_help = help_lines.ask_for_help(program, &[])?;
    // For each command, this has the subcommands that its help lists.
    let mut listings = vec![subcommands::find(&all_help, &[])];
    all_help += &further_help::read(program, &all_help, help_lines)?;
    let mut commands = vec![Command::from_help(Vec::new(), &all_help, docs)];
    let mut parent = 0;
    while parent < commands.len() && commands[parent].path.len() < MAX_LEVELS {
        let room = MAX_SUBCOMMANDS - commands.len();
        for name in children(&listings, parent).into_iter().take(room) {
            let mut path = commands[parent].path.clone();
            path.push(name);
            let help = help_lines.ask_for_help(program, &path)?;
            listings.push(subcommands::find(&help, &path));
            commands.push(Command::from_help(path, &help, ""));
            all_help.push_str(&help);
        }
        parent += 1;
    }
    Ok((commands, all_help))
}

/// The names of the subcommands directly below the command with the number `parent`.
fn children(listings: &[Vec<String>], parent: usize) -> Vec<String> {
    let mut names = listings[parent].clone();
    // A command with no help of its own may print that of the one above it.
    if listings[..parent].contains(&names) {
        return Vec::new();
    }
    if parent > 0 {
        names.retain(|name| name != "help");
    }
    names
}

/// Checks the options of each command against the program.
pub fn correct_options<E: Executor>(program: &E, commands: &mut [Command]) -> Result<(), E::Error> {
    let Some((main, subcommands)) = commands.split_first_mut() else {
        return Ok(());
    };
    // The docs do not say whose an option is, and a subcommand's help does.
    let is_of_subcommand = |flag: &Flag| subcommands.iter().any(|command| command.has_option(flag));
    main.flags
        .retain(|flag| flag.is_in_help || !is_of_subcommand(flag));
    for command in subcommands.iter_mut() {
        // The options that a subcommand's help only repeats are checked once, with the main command.
        let shared: Vec<_> = command
            .flags
            .extract_if(.., |flag| main.has_option(flag))
            .collect();
        if !command.flags.is_empty() {
            probe::correct(program, command, false)?;
        }
        command.flags.extend(shared);
    }
    probe::correct(program, main, subcommands.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_listing_gives_no_subcommands() {
        let names = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        let listings = ["remote help", "add help", "remote help"].map(names);
        assert_eq!(children(&listings, 0), ["remote", "help"]);
        assert_eq!(children(&listings, 1), ["add"]);
        assert!(children(&listings, 2).is_empty());
    }
}
