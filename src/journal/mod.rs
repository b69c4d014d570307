//! The journal: hash-chained events in redb, shared by any number of processes with no daemon.
//!
//! It knows no machine. It is handed [`Kinds`], and asks them whether each event is legal.

mod backend;
mod backup;
mod batch;
mod cache;
mod chains;
mod damage;
mod data;
mod event;
mod export;
mod handle;
mod hash;
mod head_file;
mod import;
mod index;
mod kinds;
mod local;
mod machine;
mod project;
mod query;
mod record;
mod recover;
mod replay;
mod replica;
mod scan;
mod store;
mod stream;
mod tables;
#[cfg(test)]
mod tests;
mod tx;
mod unsettled;
mod verify;

pub use batch::read_batch;
pub use chains::Verified;
pub use damage::unreadable_page;
pub use data::Data;
pub use event::{Actor, Author, Draft, Event, FIRST_FORMAT, FORMAT, Role};
pub use export::read_export;
pub use handle::Journal;
pub use hash::{Digest, Head};
pub use import::Imported;
pub use index::Tip;
pub use kinds::{Kind, Kinds, Upkeep};
#[cfg(test)]
pub use local::Local;
pub use machine::{Machine, Place, Projection, Stamp, typed};
pub use project::warn_if_unwritten;
pub use query::Query;
pub use replay::{Point, Replayed};
pub use replica::{Card, Replica, Typed};
pub use store::{Store, View};
pub use stream::StreamId;
pub use tx::{Appended, Editor, Tx};
