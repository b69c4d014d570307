//! Flights: fly a graph of milestones in parallel, parking only what a person must decide.
//!
//! Everything here is pure except [`live`], which holds the driver and every other effect.

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod action;
mod admit;
mod apply;
pub mod attempt;
pub mod event;
pub mod explain;
pub mod follow;
pub mod graph;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod live;
pub mod rehearse;
pub mod render;
pub mod schedule;
pub mod state;
#[cfg(test)]
pub mod tests;

pub use self::state::{Flight, Line, Status, Summary};
