//! Tests of the pure machine. Every event goes through `admit` and `apply`, as in a real journal.
//!
//! [`scenario`] makes random graphs, [`pilot`] flies them in memory, and [`model`] says, slowly and
//! with none of the machine's code, what should have happened.

pub mod model;
pub mod pilot;
pub mod scenario;

mod intrusions;
mod recovery;
mod routing;
mod rules;
mod steering;
mod validation;

use crate::testing::seeded::seeded;
