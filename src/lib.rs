//! An exact, replayable journal for coding agents that work overnight.
//!
//! Every transition is an immutable, hash-chained event, and every state file is a projection of
//! those events. This library is the journal that the `contrail` program uses, with the same rules
//! in force. Streams of kind `note` are yours: they take any type and any JSON object.
//!
//! A damaged file gives an error. redb panics on some damaged pages, and the library catches that,
//! so your panic hook may still print a line, and a build with `panic = "abort"` ends.
//!
//! ```
//! use contrail::{Actor, Draft, ErrorKind, Journal, Query};
//!
//! # let home = tempfile::tempdir()?;
//! let journal = Journal::new(home.path(), Actor::person("release-bot"));
//!
//! // With a key, an append is safe to repeat after a crash.
//! let deployed = Draft::new("note/deploys", "deployed", r#"{"build": 412}"#)?.key("build-412");
//! let first = journal.append(deployed.clone())?;
//! assert_eq!(journal.append(deployed)?, first);
//!
//! // With an expected version, a writer that has missed an event is told so.
//! let stale = Draft::new("note/deploys", "rolled_back", "{}")?.expect_version(0);
//! assert_eq!(journal.append(stale).unwrap_err().kind(), ErrorKind::Conflict);
//!
//! let events = journal.events(&Query::default())?;
//! assert_eq!(events[0].data(), r#"{"build":412}"#);
//! assert_eq!(journal.verify(None)?.head, journal.head()?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod action;
mod api;
mod base;
#[doc(hidden)]
pub mod cli;
mod episode;
mod flight;
mod git;
mod harness;
mod inbox;
mod journal;
mod mcp;
mod mission;
mod plan;
mod system;
mod testing;
mod tracker;
mod web;
mod worker;

pub use base::error::{Error, ErrorKind, Result};
pub use base::time::Timestamp;
pub use journal::{
    Actor, Digest, Draft, Event, Head, Imported, Journal, Point, Query, Replayed, Role, StreamId,
    Tip, Verified,
};
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub use testing::fuzzing;
