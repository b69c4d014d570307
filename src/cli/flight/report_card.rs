use super::{Summary, Target};
use crate::Result;
use crate::base::text;
use crate::base::time::Span;
use crate::cli::context::Format;
use crate::cli::ui::{BOLD, DIM};
use crate::cli::{Context, Exit, Ui};
use crate::flight::Status;
use crate::flight::graph::Id;
use crate::flight::render::{Charge, CheckpointView, Lesson, ReportCard};
use crate::flight::state::proof::Grade;
use crate::worker::{Spend, Usage, Usd};

/// The morning summary: what each leg proved and cost, each decision, and the critical path
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (handle, ui) = (self.target.open(cx)?.reconciled(), cx.ui);
        let (flight, card) = (handle.flight(), ReportCard::of(handle.flight()));
        if self.format.json {
            ui.json(&card);
            return Ok(Exit::DONE);
        }
        let summary = Summary::new(ui, &handle);
        summary.headline();
        summary.remarks_up_to(usize::MAX);
        for (title, checkpoints) in card.legs_by_grade().chain([("Decisions", &card.decisions[..])])
        {
            heading(ui, title, !checkpoints.is_empty());
            for checkpoint in checkpoints {
                show(ui, checkpoint);
                let ix = flight
                    .route()
                    .find(&checkpoint.node)
                    .filter(|_| checkpoint.judged.grade == Some(Grade::Doubted));
                ix.and_then(|ix| handle.doubted_excerpt(ix))
                    .iter()
                    .for_each(|diff| ui.diff(diff, 4));
            }
        }
        // A leg that took one attempt has its cost beside it.
        let is_told = |node: &Id| card.legs.iter().any(|leg| leg.node == *node && leg.attempt == 1);
        let charges: Vec<_> = card.attempts.iter().filter(|it| !is_told(it.node)).collect();
        heading(ui, "Cost of each attempt", !charges.is_empty());
        for Charge { node, attempt } in charges {
            let failed = if attempt.kind.is_some() { ", failed" } else { "" };
            ui.field(
                node.as_str(),
                Some(&format!("attempt {}{failed}: {}", attempt.attempt, attempt.spend())),
            );
        }
        if !card.done_in_plan.is_empty() {
            heading(ui, "Done in the plan", true);
            ui.say(
                card.done_in_plan
                    .iter()
                    .map(|id| text::one_line(id))
                    .collect::<Vec<_>>()
                    .join(", "),
            );
        }
        heading(ui, "Open questions", !flight.cold.is_empty());
        flight.cold.iter().for_each(|cold| ui.field(cold.node.as_str(), Some(&cold.question)));
        if !card.critical_path.is_empty() {
            heading(ui, "Critical path", true);
            let ids: Vec<&str> = card.critical_path.iter().map(|id| id.as_str()).collect();
            ui.say(format_args!("{} ({})", ids.join(" → "), Span(card.critical_path_ms)));
        }
        heading(ui, "Waiting to land", card.queue.is_some());
        card.queue.iter().for_each(|queue| ui.say(queue));
        if !matches!(flight.status(), Status::Complete | Status::Abandoned) {
            summary.next_steps();
        }
        Ok(Exit::DONE)
    }
}

fn heading(ui: &Ui, title: &str, has_content: bool) {
    if has_content {
        ui.say("");
        ui.say_tagged(DIM, title, "");
    }
}

fn show(ui: &Ui, checkpoint: &CheckpointView) {
    let CheckpointView { node, lesson, judged, attempt, took_ms, tokens, cost_usd, .. } =
        checkpoint;
    let usage = Usage { tokens: *tokens, microusd: Usd::from_dollars(*cost_usd) };
    let mut costs = vec![Span(*took_ms).to_string()];
    costs.extend((*attempt > 1).then(|| format!("attempt {attempt}")));
    costs.extend(Spend(usage, checkpoint.unknown).in_words());
    match lesson {
        Lesson::Leg {
            hypothesis,
            what_proved,
            mvt_overrun,
            evidence,
            changed_lines,
            files,
            review,
            ..
        } => {
            costs.extend((*changed_lines > 0).then(|| text::count(*changed_lines, "line")));
            costs.extend(mvt_overrun.then(|| "OVERRUN".to_owned()));
            costs.extend(checkpoint.accepter().map(|person| format!("accepted by {person}")));
            ui.say_tagged(
                BOLD,
                node,
                format_args!(": {} ({})", judged.standing(*evidence), costs.join(", ")),
            );
            for doubt in judged.doubts.iter().flatten() {
                ui.field("doubt", Some(&doubt.message));
                ui.field("its reason", doubt.reason.as_deref());
            }
            ui.field("tests", judged.counts().as_deref());
            ui.field("hypothesis", hypothesis.as_deref());
            ui.field("reported", what_proved.as_deref());
            let workers = &checkpoint.workers;
            ui.field("by", (!workers.is_empty()).then(|| text::list(workers)).as_deref());
            ui.field("note", checkpoint.note.as_deref());
            ui.field("files", (!files.is_empty()).then(|| text::list(files)).as_deref());
            ui.field("review", review.as_ref().map(|review| review.approval()).as_deref());
            ui.field("despite", judged.accepted_despite.as_deref());
            for attempt in checkpoint.repaired.iter().filter(|it| it.message.is_some()) {
                ui.field("repaired", Some(&attempt.to_string()));
            }
        }
        Lesson::Gate { decision, predicted, observed, gap, answered_by } => {
            let who = answered_by.as_deref().unwrap_or("its worker");
            ui.say_tagged(
                BOLD,
                node,
                format_args!(": {who} picked {decision:?} ({})", costs.join(", ")),
            );
            for (name, statement) in
                [("predicted", predicted), ("observed", observed), ("gap", gap)]
            {
                ui.field(name, Some(statement));
            }
        }
    }
}
