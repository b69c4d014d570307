//! Episodes: one piece of work in one heartbeat, planned, executed and evaluated.
//!
//! Some rules span episodes, so one stream holds all those of an agent's folder. Everything here
//! is pure except [`live`].

mod admit;
mod apply;
pub mod document;
pub mod event;
pub mod handoff;
pub mod live;
pub mod packet;
pub mod progress;
mod state;
pub mod stats;
#[cfg(test)]
mod tests;

pub use self::state::{Agent, Listing, Observation};
