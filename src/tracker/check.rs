//! Lints the tracker.

use serde::Serialize;

use super::Tracker;
use super::brief::HEADLINE_COST;
use super::entry::Entry;
use super::trim::Size;
use crate::base::{credential, text};

#[derive(Serialize)]
pub struct Checked {
    pub entries: usize,
    pub untagged: usize,
    pub open: usize,
    pub bytes: usize,
    pub headline_cost: usize,
    /// Each says what is wrong, and what to do about it.
    pub findings: Vec<String>,
}

impl Checked {
    /// `copies` are those that were made of the file before a credential in it was masked.
    pub fn of(tracker: &Tracker, max_bytes: usize, copies: &[String]) -> Self {
        let document = &tracker.document;
        let entries = || document.entries().map(|(_, entry)| entry);
        let (bytes, cost) = (tracker.text().len(), Size::of_live(document).headline_cost);
        let mut findings = Vec::new();
        let mut find = |is_found: bool, finding: &dyn Fn() -> String| {
            findings.extend(is_found.then(finding));
        };
        find(document.live().is_none(), &|| {
            "the `## Right now` section is missing; add that line".into()
        });
        find(document.blocks().any(|(_, block)| block.repeats_live()), &|| {
            "`## Right now` is repeated, and only the first counts; remove the later header".into()
        });
        find(bytes > max_bytes, &|| {
            format!(
                "the file is {bytes} bytes, over the budget of {max_bytes}; run `inflight trim --apply`"
            )
        });
        find(cost > HEADLINE_COST, &|| {
            format!(
                "the headline cost is {cost} bytes, over {HEADLINE_COST}; close or trim some entries"
            )
        });
        for line in document.live().iter().flat_map(|live| live.text.lines()) {
            find(line.starts_with("**"), &|| {
                format!(
                    "a bold line above the first entry is no entry: {:?}; begin it with a date",
                    text::first(line, 60)
                )
            });
        }
        for entry in entries() {
            find(entry.day().is_none(), &|| {
                format!("{} has an impossible date, {}; correct it", entry.name(), entry.date())
            });
            find(entry.tag().is_unexpanded, &|| {
                format!(
                    "{} has an unexpanded tag, so no owner; `inflight take` gives it one",
                    entry.name()
                )
            });
        }
        for (_, block) in document.blocks() {
            // Not by its label, which could be where the credential is.
            let place = match block.entry().map(|entry| (entry.id(), entry)) {
                Some((Some(id), _)) => format!("#{id}"),
                Some((None, entry)) => format!("the entry of {}", entry.stamp()),
                None => "text outside the entries".into(),
            };
            for kind in credential::kinds(&block.text) {
                find(true, &|| {
                    format!("{place} holds a credential ({kind}); remove it, and rotate it")
                });
            }
            for kind in credential::masked_kinds(&block.text) {
                find(!copies.is_empty(), &|| {
                    format!(
                        "{place} held a credential ({kind}), now masked; rotate it, and delete {}",
                        text::list(copies)
                    )
                });
            }
        }
        Self {
            entries: entries().count(),
            untagged: entries().filter(|entry| entry.owner().is_none()).count(),
            open: entries().filter(|entry| Entry::is_open(*entry)).count(),
            bytes,
            headline_cost: cost,
            findings,
        }
    }
}
