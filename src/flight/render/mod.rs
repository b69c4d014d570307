//! Turns a flight into bytes: its four files, its diagram and its report card.

mod checkpoint;
mod diagram;
mod markdown;
mod pull_request;
mod report_card;
mod state_file;

pub use self::checkpoint::{AttemptView, CheckpointView, Lesson};
pub use self::diagram::Diagram;
pub use self::pull_request::PullRequest;
pub use self::report_card::{Charge, ReportCard};
pub use self::state_file::StateFile;
use super::state::Flight;
use crate::base::json::to_pretty_json;
use crate::journal::Projection;

pub const FILE_NAMES: [&str; 4] = ["dag.json", "state.json", "parked.md", "flight-log.md"];

pub fn files(flight: &Flight) -> Vec<Projection> {
    let contents = [
        Some(to_pretty_json(&flight.route().plan.dag)),
        Some(to_pretty_json(&StateFile::of(flight))),
        markdown::parked(flight),
        Some(markdown::flight_log(flight)),
    ];
    FILE_NAMES
        .into_iter()
        .zip(contents)
        .map(|(name, content)| Projection::shared(name, content))
        .collect()
}
