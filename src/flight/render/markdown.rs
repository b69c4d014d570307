//! `parked.md` and `flight-log.md`.

use super::{CheckpointView, Lesson};
use crate::base::text::{code_span, markdown};
use crate::flight::graph::Ix;
use crate::flight::state::phase::{NodeStatus, Phase};
use crate::flight::state::{Flight, Stats, Status};

/// The frame of each parked gate and the cold questions; no file if there are neither.
pub fn parked(flight: &Flight) -> Option<String> {
    let gates = flight.board.with_status(NodeStatus::Parked).filter(|_| flight.ended.is_none());
    let is_any_open = flight.cold.iter().any(|cold| cold.folds_into.is_none());
    let cold = cold_questions(flight, "##").filter(|_| is_any_open);
    let blocks: Vec<String> = gates.flat_map(|ix| frame(flight, ix)).chain(cold).collect();
    let title = format!("# Parked gates — {}", markdown(flight.name.as_str()));
    (!blocks.is_empty()).then(|| document([title].into_iter().chain(blocks)))
}

fn frame(flight: &Flight, ix: Ix) -> Vec<String> {
    let node = flight.node(ix);
    let (Some(gate), Phase::Parked(parking)) = (&node.gate, &flight.board[ix]) else {
        return Vec::new();
    };
    let mut blocks = vec![
        format!("## {}: {}", markdown(node.id.as_str()), markdown(&node.description)),
        format!("**What you'll know:** {}", stated(&gate.what_youll_know)),
        format!("**Decision criteria:** {}", stated(&gate.decision_criteria)),
        format!("**Inviolate touched:** {}", stated(&gate.inviolate_touched)),
    ];
    let options = gate.options.iter().map(|option| {
        let target = flight.route().plan.stand_in(&option.leads_to);
        format!(
            "\n- {} — {} (leads to: {})",
            code_span(&option.label),
            stated(&option.summary),
            markdown(target.as_str())
        )
    });
    blocks.push(format!("Options:{}", options.collect::<String>()));
    blocks.extend(gate.artifact.as_ref().map(|artifact| {
        format!("Artifact: {} — {}", stated(&artifact.kind), stated(&artifact.brief))
    }));
    blocks.extend(
        parking
            .artifact
            .map(|_| format!("Evidence: [open the page]({})", Flight::artifact_file(&node.id))),
    );
    blocks.extend(parking.note.as_ref().map(|note| format!("Note: {}", markdown(note))));
    blocks.push("---".into());
    blocks
}

/// The closed waves, to which the file only ever adds, and the harvest once the flight is over.
pub fn flight_log(flight: &Flight) -> String {
    let mut blocks = vec![
        format!("# Flight log — {}", markdown(flight.name.as_str())),
        format!("Stream {}, armed at {}.", code_span(flight.stream.as_str()), flight.armed_at),
    ];
    for (wave, number) in flight.board.waves().iter().zip(1..) {
        let Some(closed_at) = wave.closed_at else { break };
        blocks.push(format!("## Wave {number}"));
        blocks.push(format!("Closed at {closed_at}."));
        let members =
            wave.members.iter().map(|(id, status)| format!("{}: {status}", code_span(id.as_str())));
        let repairs = wave
            .repairs
            .iter()
            .map(|(id, story)| format!("{} {}", code_span(id.as_str()), markdown(story)));
        blocks.push(bullets(members.chain(repairs)));
    }
    if let status @ (Status::Complete | Status::Abandoned) = flight.status() {
        blocks.push(format!("## Harvest: {status}"));
        blocks.extend(CheckpointView::all(flight).iter().flat_map(checkpoint));
        let Stats { total, done, pruned, waves, overruns, max_wave_width, cold_questions: cold } =
            flight.stats();
        let stats = [
            ("total", total),
            ("done", done),
            ("pruned", pruned),
            ("waves", waves as usize),
            ("overruns", overruns),
            ("maxWaveWidth", max_wave_width),
            ("coldQuestions", cold),
        ];
        blocks.extend([
            "### Stats".into(),
            bullets(stats.iter().map(|(name, value)| format!("{name}: {value}"))),
        ]);
        blocks.extend(cold_questions(flight, "###"));
    }
    document(blocks)
}

fn checkpoint(checkpoint: &CheckpointView) -> [String; 2] {
    let fields = match &checkpoint.lesson {
        Lesson::Leg {
            hypothesis,
            what_proved,
            mvt_overrun,
            evidence,
            commit,
            patch,
            review,
            ..
        } => vec![
            ("hypothesis", hypothesis.as_deref().map(markdown)),
            ("what_proved", what_proved.as_deref().map(markdown)),
            ("mvt_overrun", Some(mvt_overrun.to_string())),
            ("evidence", Some(checkpoint.judged.standing(*evidence))),
            ("tests", checkpoint.judged.counts()),
            ("commit", commit.as_deref().map(code_span)),
            ("changes that did not land", patch.as_deref().map(code_span)),
            ("review", review.as_ref().map(|review| markdown(&review.approval()))),
        ],
        Lesson::Gate { decision, predicted, observed, gap, answered_by } => vec![
            ("decision", Some(code_span(decision))),
            ("predicted", Some(markdown(predicted))),
            ("observed", Some(markdown(observed))),
            ("gap", Some(markdown(gap))),
            ("decided by", Some(markdown(answered_by.as_deref().unwrap_or("its worker")))),
        ],
    };
    let present =
        fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?)));
    let note = checkpoint.note.iter().map(|note| format!("note: {}", markdown(note)));
    let doubts = checkpoint
        .judged
        .doubts
        .iter()
        .flatten()
        .map(|it| format!("doubt: {}", markdown(&it.to_string())));
    let story = checkpoint.repaired.iter().map(|attempt| markdown(&attempt.to_string()));
    [
        format!("### {}", markdown(checkpoint.node.as_str())),
        bullets(present.chain(doubts).chain(note).chain(story)),
    ]
}

fn cold_questions(flight: &Flight, heading: &str) -> impl Iterator<Item = String> {
    let lines = flight.cold.iter().map(|cold| {
        let (question, origin) = (markdown(&cold.question), markdown(cold.node.as_str()));
        let (mark, into) = cold
            .folds_into
            .as_deref()
            .map_or((' ', "[architect assigns]".into()), |into| ('x', markdown(into)));
        format!("[{mark}] {question} *(from: flight, origin: {origin})* → folds into: {into}")
    });
    [format!("{heading} Cold questions"), bullets(lines)]
        .into_iter()
        .filter(|_| !flight.cold.is_empty())
}

fn stated(text: &Option<String>) -> String {
    text.as_deref().map_or_else(|| "not stated".into(), markdown)
}

fn bullets(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

fn document(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().collect::<Vec<_>>().join("\n\n") + "\n"
}
