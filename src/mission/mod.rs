//! Missions: pin one version of a prompt, launch it once on a person's word, and trace what came of it.
//!
//! [`Prompt`] and [`Trace`] are the embedded provider. A trace's stream is also the outbox for a
//! remote one. Everything here is pure except [`live`].

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod action;
mod admit;
pub mod event;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod live;
pub mod names;
mod otlp;
mod prompt;
pub mod record;
mod state;
pub mod trace;

pub use self::prompt::Prompt;
pub use self::state::{Mission, Summary};
pub use self::trace::Trace;
