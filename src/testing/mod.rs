//! What tests the rest: the simulator, fuzz bodies, generated files and the rules for imports.

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
#[cfg(test)]
pub mod generated;
#[cfg(test)]
mod imports;
#[cfg(test)]
pub mod schemas;
pub mod seam;
#[cfg(test)]
pub mod seeded;
#[cfg(test)]
pub mod simulation;
