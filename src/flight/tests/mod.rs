//! Tests of the pure machine. Every event goes through `admit` and `apply`, as in a real journal.
//!
//! [`scenario`] makes random graphs, [`pilot`] flies them in memory, and [`model`] says, slowly and
//! with none of the machine's code, what should have happened.

mod model;
mod pilot;
mod scenario;

mod intrusions;
mod recovery;
mod routing;
mod rules;
mod steering;
mod validation;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for others.
fn seeded(cases: u32) -> Config {
    let asked = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { asked.cases } else { cases },
        rng_seed: if asked.rng_seed == RngSeed::Random {
            RngSeed::Fixed(1)
        } else {
            asked.rng_seed
        },
        failure_persistence: None,
        ..asked
    }
}
