//! Completions and the man page, made from the command line's grammar.

use clap::CommandFactory;
use clap_mangen::Man;

use super::args::Cli;
use super::{Exit, console};

pub fn command() -> clap::Command {
    Cli::command().disable_help_subcommand(true)
}

pub fn print(write: impl FnOnce(&mut Vec<u8>)) -> Exit {
    let mut text = Vec::new();
    write(&mut text);
    console::print(&String::from_utf8_lossy(&text));
    Exit::AsExpected
}

/// The examples that end a command's help, as roff in no-fill mode so that their columns stay aligned.
fn examples(command: &clap::Command) -> String {
    let to_roff = |line: &str| match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
        Some(heading) => format!(".SH \"{}\"\n.nf\n", heading.to_uppercase()),
        None => format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-")),
    };
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    text.lines().map(to_roff).chain([".fi\n".to_owned()]).collect()
}

/// One page, with a section for each command.
pub fn man_page(out: &mut Vec<u8>) {
    let mut whole = command();
    whole.build();
    let mut write = || -> std::io::Result<()> {
        let top = Man::new(whole.clone());
        top.render_title(out)?;
        top.render_name_section(out)?;
        top.render_synopsis_section(out)?;
        out.extend(examples(&whole).bytes());
        for command in whole.get_subcommands() {
            let (page, mut section) = (Man::new(command.clone()), Vec::new());
            page.render_description_section(&mut section)?;
            let usage = command.clone().render_usage().to_string();
            section
                .extend(format!(".SH SYNOPSIS\n{}\n", usage.trim_start_matches("Usage: ")).bytes());
            page.render_options_section(&mut section)?;
            section.extend(examples(command).bytes());
            out.extend(
                format!(
                    ".SH \"CSMV {}\"\n{}",
                    command.get_name().to_uppercase(),
                    String::from_utf8_lossy(&section).replace("\n.SH ", "\n.SS ")
                )
                .bytes(),
            );
        }
        Ok(())
    };
    write().expect("writing to memory cannot fail");
}
