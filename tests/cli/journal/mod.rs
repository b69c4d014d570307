//! The journal's commands, on streams of notes.

mod append;
