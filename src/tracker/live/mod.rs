//! The tracker's effects: its files, the harnesses' hooks, and the backends that know sessions.

pub mod audit;
mod backends;
mod commands;
pub mod config;
mod desk;
pub mod heartbeat;
mod hermes;
pub mod hook;
mod hooks_log;
mod paths;
pub mod plugins;
mod proposal;

pub use self::desk::{Desk, Mode, keep};
pub use self::hooks_log::Logged;
pub use self::paths::Paths;
