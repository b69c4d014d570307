//! The tracker's effects: its files, the harnesses' hooks, and the backends that know sessions.

pub mod audit;
mod backends;
mod commands;
pub mod config;
pub mod heartbeat;
#[cfg_attr(not(feature = "sqlite"), path = "hermes_without_sqlite.rs")]
mod hermes;
pub mod hook;
mod hooks_log;
mod open_tracker;
mod paths;
pub mod plugins;
mod proposal;

pub use self::hooks_log::Logged;
pub use self::open_tracker::{Mode, OpenTracker, sync_files};
pub use self::paths::Paths;
