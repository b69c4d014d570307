//! What a person asks about a flight, where the answer is outside the journal.

pub mod changes;
pub mod daemons;
pub mod evidence;
pub mod fate;
pub mod overview;
pub mod proofs;
pub mod review;
