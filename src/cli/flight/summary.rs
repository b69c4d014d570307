//! Where a flight stands and exactly what to type next, as every flight command ends.

use std::path::Path;

use anstyle::Style;

use crate::base::text;
use crate::cli::ui::{ACTION, ATTENTION, BAD, BOLD, DIM, GOOD, PLAIN};
use crate::cli::{Exit, Ui};
use crate::flight::explain::remarks::Remark;
use crate::flight::explain::{Hold, Liveness};
use crate::flight::live::{Daemon, Handle};
use crate::flight::render::ReportCard;
use crate::flight::state::phase::NodeStatus;
use crate::flight::{Flight, Status};
use crate::journal::Machine;
use crate::{Timestamp, git};

/// More holds than this are counted, and left to `why`.
const HOLDS_SHOWN: usize = 12;

pub struct Summary<'a> {
    ui: &'a Ui,
    flight: &'a Flight,
    liveness: Liveness,
    workspace: &'a Path,
    is_imported: bool,
    handle: &'a Handle<'a>,
}

impl<'a> Summary<'a> {
    pub fn new(ui: &'a Ui, handle: &'a Handle<'_>) -> Self {
        Self {
            ui,
            flight: handle.flight(),
            liveness: handle.liveness(),
            workspace: handle.workspace(),
            is_imported: handle.is_imported(),
            handle,
        }
    }

    /// Prints the summary, and gives the exit code of a run that ends here.
    pub fn print(&self) -> Exit {
        self.headline();
        self.remarks();
        self.next_steps();
        self.flight.status().into()
    }

    /// [`print`](Self::print), or with `json` the fields of `state.json` and what holds the flight.
    pub fn print_as(&self, json: bool) -> Exit {
        if !json {
            return self.print();
        }
        self.ui.json(&self.handle.overview());
        self.flight.status().into()
    }

    pub fn headline(&self) {
        let (flight, status, stats) = (self.flight, self.flight.status(), self.flight.stats());
        let liveness = match self.liveness {
            _ if self.is_imported => " (imported)",
            Liveness::Stalled | Liveness::Suspended { .. } => " (stalled)",
            Liveness::NoDriver => " (no driver)",
            Liveness::Conducted => " (with an outside conductor)",
            Liveness::Flying | Liveness::Idle => "",
        };
        let others = [NodeStatus::Running, NodeStatus::Failed, NodeStatus::Parked]
            .map(|it| (flight.board.count(it), it));
        let mut parts = vec![format!("{} of {} done", stats.done, stats.total)];
        parts.extend(flight.left_out());
        parts.extend(
            others
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, status)| format!("{count} {status}")),
        );
        parts.push(text::count(stats.waves, "wave"));
        parts.extend(flight.spend().in_words().into_iter().chain(flight.overspending()));
        let style = match status {
            Status::Complete => GOOD,
            Status::Blocked | Status::Error | Status::Abandoned => BAD,
            Status::NeedsInput | Status::Paused => ATTENTION,
            Status::Flying => ACTION,
        };
        self.ui.say_tagged(
            style,
            format_args!("{status}{liveness}"),
            format_args!("  {}: {}", flight.name, parts.join(", ")),
        );
    }

    /// What a person should know although it holds nothing back.
    pub fn remarks(&self) {
        self.remarks_up_to(HOLDS_SHOWN);
    }

    pub fn remarks_up_to(&self, most: usize) {
        let (flight, card) = (self.flight, ReportCard::of(self.flight));
        let remark = |title: &str, rest: String| {
            self.ui.say_tagged(ATTENTION, format_args!("{title}: "), rest)
        };
        if !card.is_confined {
            remark("not confined", "its agents and their commands ran as you".into());
        }
        if let Some(standing) = flight.pull_standing(self.handle.has_follower()) {
            remark("pull request", standing);
        }
        if !card.overruns.is_empty() {
            remark(
                &text::count(card.overruns.len(), "overrun"),
                format!("{} went past the minimum viable test", text::list(&card.overruns)),
            );
        }
        for (gate, target) in flight.undone_picks().take(HOLDS_SHOWN) {
            let (gate, target) = (flight.route().id(gate), flight.route().id(target));
            remark(
                "pick undone",
                format!("{gate} led to {target}, which was pruned by another decision"),
            );
        }
        for Remark { node, kind, text } in card.remarks.iter().take(most) {
            remark(kind.title(), format!("{node} {text}"));
        }
        if card.remarks.len() > most {
            let more = format!("{} more", card.remarks.len() - most);
            remark(&more, format!("see `{}`", flight.command("report-card", None)));
        }
        for Daemon { attempt, process, program } in self.handle.daemons().iter().take(most) {
            let left = format!("{attempt} left {program} running; `kill {process}` ends it");
            remark("daemon", left);
        }
        let open = flight.cold.iter().filter(|cold| cold.folds_into.is_none()).count();
        if open > 0 && self.is_steerable() {
            remark(
                &text::count(open, "open question"),
                "nothing waits for an answer; `contrail inbox` has the text".into(),
            );
        }
    }

    /// What holds the flight, or how to take its result.
    pub fn next_steps(&self) {
        let flight = self.flight;
        let holds = flight.holds(self.liveness, Timestamp::now());
        self.holds(&holds[..holds.len().min(HOLDS_SHOWN)]);
        if holds.len() > HOLDS_SHOWN {
            self.ui.say(format_args!("\nand {} more:", holds.len() - HOLDS_SHOWN));
            self.command(&flight.command("why", None));
        }
        if !matches!(flight.status(), Status::Complete | Status::Abandoned) || !self.is_steerable()
        {
            return;
        }
        let mut steps = Vec::new();
        if flight.status() == Status::Abandoned && flight.forked_from.is_none() {
            let graph = text::shell_word(Flight::folder(&flight.name).join("dag.json").display());
            let path = text::shell_word(&flight.name);
            steps.push((
                "To start again:",
                format!("contrail flight run {graph} --path {path} --new"),
            ));
        }
        if let (Status::Complete, Some(branch), Some(_)) =
            (flight.status(), &flight.branch, &flight.landed)
        {
            if let Some(target) = self.handle.merged_into() {
                self.ui.say(format_args!("\n{target} has the result."));
                steps.push(("To see what can be cleared away:", flight.command("clean", None)));
            } else if flight.pull.published.is_none() {
                let merge = format!("git merge {}", text::shell_word(&branch.name));
                steps.push(("To take the result into your branch:", merge));
                steps.push(("Or to open a pull request:", flight.command("pr", None)));
            }
        }
        steps.push(("To see what each leg proved:", flight.command("report-card", None)));
        self.ui.say("");
        for (title, command) in steps {
            self.ui.say_tagged(BOLD, title, "");
            self.command(&command);
        }
    }

    /// Whether commands and files that go by the flight's name are this flight's.
    fn is_steerable(&self) -> bool {
        !self.is_imported && self.flight.place().is_some()
    }

    /// The commands that follow go by the flight's name, which means it only in its workspace.
    fn way_to_workspace(&self) {
        let here = std::env::current_dir().unwrap_or_default();
        if self.is_steerable() && git::root_of(&here).unwrap_or(&here) != self.workspace {
            self.ui.say("");
            self.ui.say_tagged(BOLD, "The flight is in another workspace:", "");
            self.command(&format!("cd {}", text::shell_word(self.workspace.display())));
        }
    }

    pub fn holds(&self, holds: &[Hold]) {
        self.way_to_workspace();
        for Hold { node, status, reason, details, commands } in holds {
            self.ui.say("");
            match node.as_ref().zip(*status) {
                Some((node, status)) => self.ui.say_tagged(
                    style_of(status),
                    format_args!("{node} ({status}): "),
                    text::one_line(reason),
                ),
                None => self.ui.say_tagged(BOLD, reason, ""),
            }
            details
                .iter()
                .for_each(|detail| self.ui.say(format_args!("  {}", detail.replace('\n', " "))));
            if self.is_steerable() {
                commands.iter().for_each(|command| self.command(command));
            }
        }
    }

    /// Prints a command to paste, naming this very program if the shell would not find it.
    pub fn command(&self, command: &str) {
        let ours = |part: &str| {
            part.strip_prefix("contrail ")
                .map_or_else(|| part.to_owned(), |rest| format!("{} {rest}", program()))
        };
        let command: Vec<String> = command.split(" && ").map(ours).collect();
        self.ui.say_tagged(ACTION, format_args!("    {}", command.join(" && ")), "");
    }
}

fn program() -> String {
    let this = std::env::current_exe().and_then(|this| this.canonicalize()).ok();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&path).find_map(|folder| folder.join("contrail").canonicalize().ok());
    this.filter(|this| Some(this) != found.as_ref())
        .map_or("contrail".into(), |this| text::shell_word(this.display()))
}

pub fn style_of(status: NodeStatus) -> Style {
    match status {
        NodeStatus::Done => GOOD,
        NodeStatus::Failed => BAD,
        NodeStatus::Parked => ATTENTION,
        NodeStatus::Pruned => DIM,
        NodeStatus::Pending | NodeStatus::Running => PLAIN,
    }
}
