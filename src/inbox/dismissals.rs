//! The items that a person has taken off the list. This is a pure machine like any other.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::require;
use crate::journal::{Machine, Stamp};
use crate::{Result, Role, StreamId};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum InboxEvent {
    /// A dismissal hides an item only while that holds up no work.
    ItemDismissed { item: String, about: StreamId },
    /// The item is on the list again.
    ItemRestored { item: String },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Dismissals(BTreeSet<String>);

impl Dismissals {
    pub fn has(&self, item: &str) -> bool {
        self.0.contains(item)
    }
}

impl Machine for Dismissals {
    const KIND: &'static str = "inbox";
    const PROJECTION: u32 = 1;
    type Event = InboxEvent;
    type Summary = ();

    fn format_of(event: &InboxEvent) -> u32 {
        match event {
            InboxEvent::ItemDismissed { .. } => 1,
            InboxEvent::ItemRestored { .. } => 2,
        }
    }

    fn admit(_: Option<&Self>, _: &InboxEvent, stamp: &Stamp<'_>) -> Result<()> {
        require!(stamp.actor.role == Role::Person, "only a person may dismiss an item, or bring one back"; "leave it to one");
        Ok(())
    }

    fn begin(event: InboxEvent, stamp: &Stamp<'_>) -> Option<Self> {
        let mut dismissals = Self::default();
        dismissals.apply(event, stamp);
        Some(dismissals)
    }

    fn apply(&mut self, event: InboxEvent, _: &Stamp<'_>) {
        match event {
            InboxEvent::ItemDismissed { item, .. } => self.0.insert(item),
            InboxEvent::ItemRestored { item } => self.0.remove(&item),
        };
    }

    fn summary(&self) {}

    fn view(&self) -> impl Serialize {
        self
    }
}
