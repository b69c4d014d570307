//! Files, HTTP and other programs.

pub mod files;
pub mod http;
pub mod input;
pub mod process;
pub mod resources;
pub mod secrets;
