//! What agents spend.

use std::fmt;
use std::ops::{AddAssign, BitOrAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::parse::Fields;

/// Millionths of a US dollar. Whole numbers add up the same way on every replay.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Usd(pub u64);

impl Usd {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e6).round() as u64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    /// Input and output tokens, cached ones included.
    pub tokens: u64,
    pub microusd: Usd,
}

impl Usage {
    /// What a worker's report says that it spent.
    pub fn reported(fields: &Fields<'_>) -> Self {
        let cost = fields.get("cost_usd").and_then(|cost| cost.number());
        Self {
            tokens: fields.count("tokens").unwrap_or(0),
            microusd: cost.map(Usd::from_dollars).unwrap_or_default(),
        }
    }

    /// What has been spent on top of `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        let microusd = Usd(self.microusd.0.saturating_sub(earlier.microusd.0));
        Self { tokens: self.tokens.saturating_sub(earlier.tokens), microusd }
    }
}

/// Which parts of a [`Usage`] are only a lower bound, because the worker gave no figure for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unknown {
    pub tokens: bool,
    pub cost: bool,
}

impl BitOrAssign for Unknown {
    fn bitor_assign(&mut self, more: Self) {
        self.tokens |= more.tokens;
        self.cost |= more.cost;
    }
}

/// Spending, as people are told it: what is unknown is never shown as nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spend(pub Usage, pub Unknown);

impl Spend {
    /// In words, unless it is known to be nothing.
    pub fn in_words(self) -> Option<String> {
        (self != Self::default()).then(|| self.to_string())
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(Usage { tokens, microusd }, unknown) = *self;
        let count = crate::base::text::count(tokens, "token");
        match (unknown.tokens, tokens) {
            (true, 0) if unknown.cost && microusd.0 == 0 => return f.write_str("spending unknown"),
            (true, 0) => f.write_str("tokens unknown")?,
            (true, _) => write!(f, "at least {count}")?,
            (false, _) => f.write_str(&count)?,
        }
        match (unknown.cost, microusd.0) {
            (true, 0) => f.write_str(", cost unknown"),
            (true, _) => write!(f, ", at least {microusd}"),
            (false, 0) => Ok(()),
            (false, _) => write!(f, ", {microusd}"),
        }
    }
}

/// A conversation that an agent has stored, and can take up again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Session {
    pub id: String,
    /// The agent's own total for it. A resumed agent goes on counting from there.
    pub spent: Usage,
}

impl Session {
    /// `None` unless `id` is safe to give to a program as an argument.
    pub fn named(id: &str) -> Option<Self> {
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
        (is_plain && (1..=200).contains(&id.len()) && !id.starts_with('-'))
            .then(|| Self { id: id.into(), spent: Usage::default() })
    }

    /// What the session has spent since it was `resumed`, or in all if that was another session.
    pub fn spent_since(&self, resumed: Option<&Self>) -> Usage {
        let earlier = resumed.filter(|resumed| resumed.id == self.id);
        self.spent.since(earlier.map(|earlier| earlier.spent).unwrap_or_default())
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.microusd = Usd(self.microusd.0.saturating_add(more.microusd.0));
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            1..10_000 => write!(f, "${:.4}", self.dollars()),
            _ => write!(f, "${:.2}", self.dollars()),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Spend(*self, Unknown::default()).fmt(f)
    }
}

/// How much of a subscription's week is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Week {
    pub percent_left: u8,
    pub resets_at: crate::Timestamp,
}
