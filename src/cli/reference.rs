//! What is made from the definition of the command line: shell completions, and the manual page.

use std::io;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::{
    args::Cli,
    console::{Console, SUCCESS, code_after_writing},
};

pub fn completions(console: &Console, shell: Shell) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "clonejudge", &mut script);
    console.print(&String::from_utf8_lossy(&script), SUCCESS)
}

pub fn manual_page() -> u8 {
    code_after_writing(write_page(&mut io::stdout().lock()), SUCCESS)
}

/// Writes one page, with a section for each command.
fn write_page(page: &mut impl io::Write) -> io::Result<()> {
    let program = Cli::command();
    let top = Man::new(program.clone());
    top.render_title(page)?;
    top.render_name_section(page)?;
    top.render_synopsis_section(page)?;
    top.render_options_section(page)?;
    write_commands(page, &program, program.get_name())?;
    writeln!(page, ".SH \"EXIT STATUS\"")?;
    let codes = program.get_after_help().unwrap_or_default();
    writeln!(page, "{codes}")
}

fn write_commands(
    page: &mut impl io::Write,
    parent: &Command,
    parent_name: &str,
) -> io::Result<()> {
    for command in parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        let name = format!("{parent_name} {}", command.get_name());
        let man = Man::new(command.clone().bin_name(&name).disable_help_flag(true));
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        // The command's own sections become paragraphs of one section.
        writeln!(page, ".SH \"{}\"", name.to_uppercase())?;
        for line in String::from_utf8_lossy(&sections).lines() {
            writeln!(
                page,
                "{}",
                if line.starts_with(".SH") { ".PP" } else { line }
            )?;
        }
        write_commands(page, command, &name)?;
    }
    Ok(())
}
