//! The tracker: what is still open across agent sessions, kept in `inflight.md`.
//!
//! Everything here is pure except [`live`], which holds the files, the hooks and the backends.

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod action;
mod admit;
pub mod audit;
pub mod brief;
pub mod check;
pub mod decide;
pub mod document;
pub mod entry;
pub mod event;
pub mod history;
mod lines;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod live;
pub mod merge;
pub mod past;
pub mod session;
mod state;
mod tag;
#[cfg(test)]
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod tests;
pub mod trim;

pub use self::state::Tracker;
