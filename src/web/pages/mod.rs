//! One module a page. An element with `data-live` is kept current, and what has an id in it stays in place.

mod card;
mod diff;
pub mod episodes;
pub mod flight;
pub mod flights;
pub mod gate;
mod graph;
pub mod inbox;
mod layers;
pub mod log;
pub mod missions;
pub mod node;
mod pull;
pub mod review;

mod timeline;
pub mod tracker;
