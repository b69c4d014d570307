use super::{Summary, Target, fly, progress};
use crate::base::text;
use crate::cli::config::Config;
use crate::cli::context::Force;
use crate::cli::ui::BOLD;
use crate::cli::{Context, Exit, Ui};
use crate::flight::action::Action;
use crate::flight::event::{Answer, Decision};
use crate::flight::graph::Ix;
use crate::flight::live::{Endpoints, Handle};
use crate::flight::state::phase::{NodeStatus, Phase};
use crate::flight::{Flight, Status};
use crate::{Error, ErrorKind, Result};

/// On a terminal: decide each parked gate and each doubt, then resume
///
/// For each gate you type what you predicted, what you observed and the gap, and only then pick.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    force: Force,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.force.apply(cx);
        let mut handle = self.target.open(cx)?;
        handle.refuse_imported()?;
        if !cx.ui.is_interactive() {
            return Err(Error::input("harvest asks questions, and there is no terminal").hint(
                format!(
                    "use `contrail flight answer {} --file ANSWERS`, or one `answer` for each gate",
                    crate::base::text::shell_word(&handle.flight().name)
                ),
            ));
        }
        if handle.flight().board.count(NodeStatus::Parked) == 0 {
            cx.ui.note("no gate is parked");
        }
        ask_at_gates(cx.ui, &mut handle)?;
        ask_about_doubts(cx.ui, &mut handle)?;
        let (flight, liveness) = (handle.flight(), handle.liveness());
        if flight.can_resume(liveness) {
            let (settings, endpoints) =
                (flight.settings.clone(), Config::load(&cx.journal, handle.workspace())?.notify);
            fly(&mut handle, settings, &endpoints)?;
        } else if liveness.has_driver() || flight.conducted {
            cx.ui.note("the flight has a driver or a conductor, which goes on from here");
            return Ok(Exit::DONE);
        }
        Ok(Summary::new(cx.ui, &handle).print())
    }
}

/// Asks about every parked gate. Each answer is recorded as it is given, so leaving early loses none.
pub fn ask_at_gates(ui: &Ui, handle: &mut Handle<'_>) -> Result<()> {
    loop {
        let flight = handle.flight();
        let parked = flight.board.with_status(NodeStatus::Parked).next();
        let Some(ix) = parked.filter(|_| flight.status() != Status::Abandoned) else {
            return Ok(());
        };
        show_frame(ui, handle, ix);
        let (before, shown) = (flight.version, Some(handle.shown_at(flight.route().id(ix))));
        let (predicted, observed) =
            (ui.ask("What did you predict")?, ui.ask("What did you observe")?);
        let gap = ui.ask("What is the gap (\"none\" will do)")?;
        let node = flight.node(ix);
        let labels: Vec<&str> = node.options().iter().map(|option| option.label.as_str()).collect();
        let pick = labels[ui.choose("Your pick", &labels)?].to_owned();
        let answer = Answer::new(node.id.clone(), Decision { pick, predicted, observed, gap });
        match handle.answer(vec![Answer { shown, ..answer }]) {
            Err(error) if matches!(error.kind(), ErrorKind::Credential | ErrorKind::Conflict) => {
                ui.error(&error)
            }
            answered => answered?,
        }
        ui.note("");
        progress::recount(handle.flight(), before);
    }
}

/// Asks whether each doubt may stand. One that is left stays in the inbox.
fn ask_about_doubts(ui: &Ui, handle: &mut Handle<'_>) -> Result<()> {
    let is_open = handle.flight().ended.is_none();
    for ix in Vec::from_iter(handle.flight().awaiting_acceptance().filter(|_| is_open)) {
        show_doubts(ui, handle, ix);
        if ui.choose("Let it stand", &["yes", "later"])? == 0 {
            let node = handle.flight().route().id(ix).clone();
            handle.perform(Action::Accept { node }, &Endpoints::default(), &mut ())?;
        }
    }
    Ok(())
}

fn show_doubts(ui: &Ui, handle: &Handle<'_>, ix: Ix) {
    let node = handle.flight().node(ix);
    ui.say("");
    ui.say_tagged(BOLD, format_args!("{}: {}", node.id, node.title()), "");
    for doubt in handle.flight().open_doubts(&node.id) {
        ui.field("doubt", Some(&doubt.message));
        ui.field("its reason", doubt.reason.as_deref());
    }
    handle.doubted_excerpt(ix).iter().for_each(|diff| ui.diff(diff, 4));
}

pub fn show_what_waits(ui: &Ui, handle: &Handle<'_>) {
    handle.flight().awaiting_acceptance().for_each(|ix| show_doubts(ui, handle, ix));
    handle.flight().board.with_status(NodeStatus::Parked).for_each(|ix| show_frame(ui, handle, ix));
}

fn show_frame(ui: &Ui, handle: &Handle<'_>, ix: Ix) {
    let (flight, node) = (handle.flight(), handle.flight().node(ix));
    let (Some(gate), Phase::Parked(parking)) = (&node.gate, &flight.board[ix]) else { return };
    ui.say("");
    ui.say_tagged(BOLD, format_args!("{}: {}", node.id, text::one_line(&node.description)), "");
    ui.field("you'll know", gate.what_youll_know.as_deref());
    ui.field("criteria", gate.decision_criteria.as_deref());
    ui.field("rule at stake", gate.inviolate_touched.as_deref());
    ui.field("note", parking.note.as_deref());
    let page = parking
        .artifact
        .map(|_| handle.folder().join(Flight::artifact_file(&node.id)).display().to_string());
    ui.field("evidence", page.as_deref());
    for option in &gate.options {
        let summary = option.summary.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        let target = flight.route().plan.stand_in(&option.leads_to);
        ui.field("option", Some(&format!("{}{summary} (leads to {target})", option.label)));
    }
    ui.say("");
}
