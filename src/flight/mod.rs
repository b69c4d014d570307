//! Flights: fly a graph of milestones in parallel, parking only what a person must decide.
//!
//! Everything here is pure except [`live`], which holds the driver and every other effect.

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod admit;
pub mod agreement;
mod apply;
pub mod attempt;
mod board;
pub mod crew;
pub mod drill;
mod dry_run;
pub mod event;
pub mod explain;
mod format;
pub mod graph;
pub mod history;
pub mod kept;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod live;
pub mod next;
pub mod notice;
pub mod packet;
pub mod phase;
mod prompt;
pub mod queue;
pub mod rehearse;
pub mod remarks;
pub mod render;
pub mod repair;
pub mod report;
pub mod settings;
pub mod spending;
mod state;
#[cfg(test)]
pub mod tests;

pub use self::state::{Flight, Line, Status, Summary};
