//! The journal: hash-chained events in redb, shared by any number of processes with no daemon.
//!
//! It knows no machine. It is handed [`Kinds`], and asks them whether each event is legal.

mod cache;
mod data;
mod event;
mod handle;
mod hash;
mod integrity;
mod kinds;
mod local;
mod machine;
mod open_stream;
mod project;
mod redact;
mod replay;
mod store;
mod stream;
#[cfg(test)]
mod tests;
mod transfer;

pub use cache::replica::{Replica, Typed};
pub use cache::summary::StreamSummary;
pub use data::Data;
pub use event::{Actor, Author, Draft, Event, FIRST_FORMAT, FORMAT, Role};
pub use handle::Journal;
pub use hash::{Digest, Head};
pub use integrity::chains::{Verified, Witness};
pub use integrity::damage::unreadable_page;
pub use kinds::{KeptFile, Kind, Kinds, SyncMode};
#[cfg(test)]
pub use local::Local;
pub use machine::{Machine, Place, Projection, Stamp, typed};
pub use open_stream::OpenStream;
pub use project::warn_if_unwritten;
pub use redact::secrets::Secrets;
#[cfg(test)]
pub use redact::voucher::Redaction;
pub use replay::{Point, Replayed};
pub use store::index::Tip;
pub use store::query::{Cursor, Query};
pub use store::tx::{Appended, Editor, Tx};
pub use store::{Store, View};
pub use stream::StreamId;
pub use transfer::batch::Batch;
pub use transfer::export::read_export;
pub use transfer::import::Imported;
