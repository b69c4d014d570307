//! What the shell and `man` are told of the commands. Both come from the parser.

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, Context, Exit};
use crate::Result;
use crate::base::error::IoContext;
use crate::system::files::{self, Access};

/// Print the script that completes contrail's commands in a shell
///
/// For bash, put `source <(contrail completions bash)` in ~/.bashrc.
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

/// Print the man page
#[derive(clap::Args)]
pub struct Man {
    /// Write a page for every command into this folder instead, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Completions {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "contrail", &mut script);
        cx.ui.verbatim(&String::from_utf8_lossy(&script));
        Ok(Exit::DONE)
    }
}

impl Man {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        if let Some(folder) = &self.out {
            files::create_dir(folder, Access::Shared)?;
            clap_mangen::generate_to(Cli::command(), folder).doing("write in", folder)?;
            cx.ui.say(format_args!("wrote the pages into {}", folder.display()));
        } else {
            let mut page = Vec::new();
            clap_mangen::Man::new(Cli::command().disable_help_subcommand(true))
                .render(&mut page)
                .doing("render", "the man page".as_ref())?;
            cx.ui.verbatim(&String::from_utf8_lossy(&page));
        }
        Ok(Exit::DONE)
    }
}
