//! Shell completions and the man page, both made from the definition of the commands.

use std::io;

use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, italic, roman};
use redstone_common::{Error, Result};

use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Print the man page, as roff
    Man,
}

const SECTIONS: &[(&str, &[(&str, &str)])] = &[
    (
        "EXIT STATUS",
        &[
            ("0", "Done"),
            ("1", "Failed or refused"),
            ("2", "Wrong usage"),
            ("3", "The service or one of its helpers is unavailable"),
            ("141", "Standard output was closed early"),
        ],
    ),
    (
        "ENVIRONMENT",
        &[
            ("REDSTONE_HOME", "The folder with all state"),
            ("REDSTONE_CONFIG", "The settings file"),
            ("REDSTONE_URL", "Use the Redstone at this address, and not the one in the home"),
            ("REDSTONE_TOKEN", "Act as the user who has this token"),
            ("REDSTONE_CACERT", "A PEM file of the only certificates to trust for that address"),
            ("REDSTONE_ALLOW_HTTP", "With 1, the token may go over plain HTTP to another host"),
            ("REDSTONE_SECTION_KEY", "Overrides the setting [section] key"),
            ("DOCKER_HOST", "The engine's Unix socket"),
        ],
    ),
    (
        "FILES",
        &[
            ("/etc/redstone/redstone.toml", "The packaged service's settings, each described"),
            ("/var/lib/redstone", "Root's home for Redstone, and the packaged service's"),
            ("~/.local/share/redstone", "Any other user's home for Redstone"),
            ("~/.config/redstone/logins.json", "The tokens that login has stored"),
            ("/usr/share/doc/redstone", "The manual; begin with operating.md"),
        ],
    ),
];

pub fn run(command: Command, mut definition: clap::Command, out: &Output) -> Result<Exit> {
    let mut text = Vec::new();
    match command {
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut definition, "redstone", &mut text);
        }
        Command::Man => {
            man_page(definition, &mut text).map_err(|cause| Error::io("write the page", cause))?;
        }
    }
    let text = String::from_utf8_lossy(&text);
    Ok(out.result(&serde_json::json!({ "text": text }), &text))
}

/// One page, where clap_mangen alone would make one for each command.
fn man_page(definition: clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    let mut definition = definition.disable_help_subcommand(true);
    definition.build();
    let man = Man::new(definition.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_options_section(page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    describe(&mut definition, &mut roff);
    for (heading, entries) in SECTIONS {
        roff.control("SH", [*heading]);
        for (term, meaning) in *entries {
            roff.control("TP", []).text([bold(*term)]).text([roman(*meaning)]);
        }
    }
    roff.to_writer(page)
}

fn describe(parent: &mut clap::Command, roff: &mut Roff) {
    let words = |text: Option<&clap::builder::StyledStr>| {
        roman(text.map(ToString::to_string).unwrap_or_default())
    };
    for command in parent.get_subcommands_mut().filter(|command| !command.is_hide_set()) {
        if command.has_subcommands() {
            describe(command, roff);
            continue;
        }
        let usage = command.render_usage().to_string();
        roff.control("TP", []).text([bold(usage.trim_start_matches("Usage: "))]);
        roff.text([words(command.get_long_about().or(command.get_about()))]);
        for argument in command.get_arguments() {
            let is_common = argument.is_global_set() || argument.get_id() == "help";
            if !is_common && !argument.is_hide_set() && argument.get_help().is_some() {
                let name = italic(argument.to_string());
                roff.control("br", []).text([name, roman("  "), words(argument.get_help())]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_man_page_has_nested_commands_and_their_options() {
        let mut page = Vec::new();
        super::man_page(crate::Arguments::command(), &mut page).unwrap();
        let page = String::from_utf8(page).unwrap();
        for expected in [".TH redstone 1", "redstone config check", "\\-\\-starter", "DOCKER_HOST"]
        {
            assert!(page.contains(expected), "{expected} is missing from:\n{page}");
        }
    }
}
