//! The settings of the programs that run agents, in which contrail's hooks are wired, and of the
//! system's own service manager.

pub mod claude_code;
pub mod hermes;
mod hooks;
mod node;
mod rewrite;
pub mod service;
mod settings;
pub mod setup;

pub use self::hooks::Hook;
pub use self::settings::Settings;
