//! Files, HTTP and other programs.

pub mod confine;
pub mod files;
pub mod http;
pub mod input;
pub mod load;
pub mod pages;
pub mod parallel;
pub mod process;
pub mod processes;
pub mod resources;
pub mod secrets;
