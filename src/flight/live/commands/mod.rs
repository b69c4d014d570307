//! What a person asks to change about a flight.

pub mod amend;
pub mod arm;
pub mod clean;
pub mod conductor;
pub mod detach;
pub mod dropping;
pub mod fork;
pub mod landing_alone;
pub mod mend;
pub mod perform;
pub mod preflight;
pub mod recipe;
pub mod reconcile;
pub mod steer;
pub mod sync;
