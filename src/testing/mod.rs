//! What tests the rest: the simulator, fuzz bodies, generated files and the purity check.

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
#[cfg(test)]
pub mod generated;
#[cfg(test)]
mod purity;
#[cfg(test)]
pub mod schemas;
pub mod seam;
#[cfg(test)]
pub mod seeded;
#[cfg(test)]
pub mod simulation;
