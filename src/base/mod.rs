//! What every part shares, and that needs no file or process: errors, text, time and parsing.

pub mod action;
pub mod credential;
pub mod error;
pub mod globs;
pub mod json;
pub mod limits;
pub mod names;
pub mod parse;
pub mod sandbox;
pub mod secrets;
pub mod text;
pub mod ticks;
pub mod time;
pub mod toolchain;
