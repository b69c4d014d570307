//! The audit: git work that a session left behind becomes an entry in that session's name.
//!
//! What git and the sessions' files say comes in as a [`Survey`] of each repository.

mod entry;
mod maker;
mod plan;
mod work;

pub use self::entry::Audited;
pub use self::maker::{Recorder, Standing};
pub use self::plan::{Audit, Listed, Outcome, Report, Survey, Written};
pub use self::work::{Branch, Owed, Work, shown};
