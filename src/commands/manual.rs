//! Files for other programs: shell completions and the man page, both made from the definition of
//! the command line, and the analyses for Trace Compass.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::util::output;

#[derive(clap::Subcommand)]
pub enum Document {
    /// Print a script that lets a shell complete these commands and options
    Completions {
        /// The shell that is to load the script
        shell: Shell,
    },
    /// Print the man page
    Man,
    /// Print the XML file that adds ranges, counters and more to Trace Compass
    TraceCompassXml,
}

impl Document {
    /// `command` is the definition of the whole command line.
    pub fn run(self, command: Command) -> Result<ExitCode> {
        let text = match self {
            Self::Completions { shell } => completions(shell, command),
            Self::Man => man(command)?,
            Self::TraceCompassXml => include_bytes!("../../docs/trace-compass.xml").into(),
        };
        output::write(None, |out| out.write_all(&text))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Into memory, because the generator panics if it cannot write.
fn completions(shell: Shell, mut command: Command) -> Vec<u8> {
    let mut script = Vec::new();
    let name = command.get_name().to_owned();
    clap_complete::generate(shell, &mut command, name, &mut script);
    script
}

/// One page for the command and all its subcommands.
fn man(command: Command) -> Result<Vec<u8>> {
    // The generator leaves out the text of options that `-h` hides.
    let mut command =
        command.disable_help_subcommand(true).mut_args(|option| option.hide_short_help(false));
    command.build();
    let mut page = Vec::new();
    let main = Man::new(command.clone());
    main.render_title(&mut page)?;
    main.render_name_section(&mut page)?;
    render_usage(&command, &mut page)?;
    for subcommand in command.get_subcommands().filter(|it| !it.is_hide_set()) {
        let title = format!("{} {}", command.get_name(), subcommand.get_name()).to_uppercase();
        Roff::new().control("SH", [title.as_str()]).to_writer(&mut page)?;
        let mut sections = Vec::new();
        render_usage(subcommand, &mut sections)?;
        page.extend(String::from_utf8(sections)?.replace("\n.SH ", "\n.SS ").bytes());
    }
    Ok(page)
}

fn render_usage(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    // The synopsis of `Man` would list every option a second time.
    let usage = command.clone().help_template("{usage}").render_help().to_string();
    verbatim("SYNOPSIS", usage.lines().map(str::trim), page)?;
    let man = Man::new(command.clone());
    man.render_description_section(page)?;
    man.render_options_section(page)?;
    match command.get_after_long_help().or(command.get_after_help()) {
        Some(notes) => verbatim("NOTES", notes.to_string().lines(), page),
        None => Ok(()),
    }
}

fn verbatim<'a>(
    title: &str,
    lines: impl Iterator<Item = &'a str>,
    page: &mut Vec<u8>,
) -> io::Result<()> {
    let mut roff = Roff::new();
    roff.control("SH", [title]).control("nf", []);
    for line in lines {
        roff.text([roman(line)]);
    }
    roff.control("fi", []).to_writer(page)
}
