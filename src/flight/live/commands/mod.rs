//! What a person asks to change about a flight.

pub mod amend;
pub mod arm;
pub mod clean;
pub mod conductor;
pub mod detach;
pub mod fork;
pub mod mend;
pub mod perform;
pub mod preflight;
pub mod recipe;
pub mod steer;
pub mod sync;
