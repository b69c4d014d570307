//! Episodes: one piece of work in one heartbeat, planned, executed and evaluated.
//!
//! Some rules span episodes, so one stream holds all those of an agent's folder. Everything here
//! is pure except [`live`].

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod action;
mod admit;
mod apply;
pub mod document;
pub mod event;
pub mod handoff;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod live;
pub mod packet;
pub mod progress;
mod state;
pub mod stats;
#[cfg(test)]
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod tests;

pub use self::state::{Agent, Listing, Observation};
