use super::context::{Force, Format};
use super::flight::Summary;
use super::ui::{ACTION, ATTENTION, DIM};
use super::{Context, Exit, Ui};
use crate::base::text;
use crate::base::time::Span;
use crate::inbox::{self, Item, Need};
use crate::{ErrorKind, Result};

/// Show what needs you, in every workspace, with the command that deals with each
#[derive(Default, clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
    /// List what has been dismissed instead
    #[arg(long)]
    dismissed: bool,
    #[command(subcommand)]
    command: Option<Command>,
    /// Whether the command was `contrail` alone.
    #[arg(skip)]
    is_bare: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take items that need no action off the list
    Dismiss {
        /// The items' ids
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Put dismissed items back on the list
    Restore {
        /// The items' ids, from `inbox --dismissed`
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// File a question that blocks nothing under a document, which closes it
    Fold {
        /// The question's id in the inbox
        id: String,
        /// The document or the milestone that will settle it
        #[arg(long, value_name = "TARGET")]
        into: String,
        #[command(flatten)]
        force: Force,
    },
}

impl Args {
    pub fn bare() -> Self {
        Self { is_bare: true, ..Self::default() }
    }

    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        match self.command {
            Some(Command::Dismiss { ids }) => {
                inbox::dismiss(&cx.journal, &ids)?;
                cx.ui.say(format_args!("dismissed {}", text::list(&ids)));
            }
            Some(Command::Restore { ids }) => {
                inbox::restore(&cx.journal, &ids)?;
                cx.ui.say(format_args!("restored {}", text::list(&ids)));
            }
            Some(Command::Fold { id, into, force }) => {
                force.apply(cx);
                inbox::fold(&cx.journal, &id, &into)?;
                cx.ui.say(format_args!("filed {id} under {}", text::one_line(&into)));
            }
            None => {
                let (listed, dismissed) = inbox::sorted(&cx.journal)?;
                match (self.format.json, self.dismissed) {
                    (true, true) => cx.ui.json(&dismissed),
                    (true, false) => cx.ui.json(&listed),
                    (false, true) => print_dismissed(cx.ui, &dismissed),
                    (false, false) if self.is_bare && listed.is_empty() => print_newest_flight(cx),
                    (false, false) => print_listed(cx.ui, &listed),
                }
            }
        }
        Ok(Exit::DONE)
    }
}

fn print_dismissed(ui: &Ui, items: &[Item]) {
    print(ui, items);
    ui.note(match items {
        [] => "Nothing that has been dismissed still waits.",
        _ => "`contrail inbox restore ID` puts one back on the list.",
    });
}

/// A night that went well leaves nothing in the inbox, and is what the person has come to see.
fn print_newest_flight(cx: &Context<'_>) {
    print_listed(cx.ui, &[]);
    match cx.flights().and_then(|flights| flights.current()) {
        Ok(handle) => {
            cx.ui.say("");
            Summary::new(cx.ui, &handle.reconciled()).print();
        }
        Err(error) if error.kind() == ErrorKind::NotFound => cx
            .ui
            .note("`contrail demo` flies an example, and `contrail --help` lists the commands."),
        Err(_) => cx.ui.note("`contrail flight list` shows the flights."),
    }
}

fn print_listed(ui: &Ui, items: &[Item]) {
    if items.is_empty() {
        return ui.say("Nothing needs you.");
    }
    print(ui, items);
    if items.iter().any(|item| item.kind == Need::ColdQuestion) {
        ui.note(
            "An open question blocks nothing. File it under a document with `fold`, or dismiss it.",
        );
    }
    if items.iter().any(|item| item.dismissible) {
        ui.note("`contrail inbox dismiss ID` takes off the list what needs no action.");
    }
}

fn print(ui: &Ui, items: &[Item]) {
    for Item { id, kind, subject, summary, age_secs, command, workspace, node, diff, .. } in items {
        let node = node.as_ref().map(|node| format!(" › {node}")).unwrap_or_default();
        ui.say_tagged(
            ATTENTION,
            format_args!("{:<15}", kind.label()),
            format_args!("{subject}{node}: {summary}"),
        );
        diff.iter().for_each(|diff| ui.diff(diff, 15));
        ui.say_tagged(
            DIM,
            format_args!("{id:<15}{} ago, in {}", Span::from_secs(*age_secs), workspace.display()),
            "",
        );
        ui.say_tagged(ACTION, format_args!("{:15}{command}\n", ""), "");
    }
}
