//! One module a page. An element with `data-live` is replaced when the journal moves on.

pub mod episodes;
pub mod flight;
pub mod flights;
pub mod gate;
mod graph;
pub mod inbox;
pub mod log;
pub mod missions;
mod node;
mod timeline;
pub mod tracker;
