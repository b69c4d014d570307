//! What holds of any file: it reads back, its brief is bounded, and a trim loses none of it.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;

use super::awkward_line;
use crate::journal::{Machine, Stamp};
use crate::testing::seeded::seeded;
use crate::tracker::Tracker;
use crate::tracker::brief::Brief;
use crate::tracker::document::{Revision, Saved, TrackerDocument};
use crate::tracker::merge::{Base, merge};
use crate::tracker::session::Roster;
use crate::tracker::trim::{Policy, Trim};
use crate::{Actor, StreamId, Timestamp};

fn file() -> impl Strategy<Value = String> {
    let line = prop_oneof![5 => awkward_line().prop_map(String::from), 1 => "[ -~é\r\t\u{85}\u{2028}]{0,12}"];
    vec(line, 0..40).prop_map(|lines| lines.join("\n"))
}

fn tracker_of(file: &str) -> Tracker {
    let mut tracker = Tracker::opened(StreamId::fresh(Tracker::KIND, "t"), "/inflight.md".into());
    tracker.document = Saved::parse(file).into();
    tracker
}

/// The lines that say something, in their order.
fn content(file: &str) -> Vec<&str> {
    let says = |line: &&str| !line.trim().is_empty() && Revision::read(line).is_none();
    file.split(['\r', '\n']).filter(says).collect()
}

proptest! {
    #![proptest_config(seeded(160))]

    #[test]
    fn rendering_what_was_parsed_is_stable_and_keeps_every_line(file in file()) {
        let tracker = tracker_of(&file);
        let rendered = tracker.text();
        prop_assert_eq!(content(&rendered), content(&file));
        let saved = Saved::parse(&rendered);
        prop_assert_eq!(merge(&tracker, &Base::default(), &saved.blocks), None);
        prop_assert_eq!(TrackerDocument::from(saved).render(&tracker.revision()), rendered);
    }

    #[test]
    fn a_trim_loses_nothing_and_leaves_nothing_for_a_second(
        file in file(),
        (max_lines, min_entries, stale_days) in (0..40_usize, 0..4_usize, 0..12_i64),
    ) {
        let mut tracker = tracker_of(&format!("## Right now\n{file}"));
        let policy = Policy { max_lines, min_entries, stale_days, ..Policy::DEFAULT };
        let today = "2026-03-10".parse().unwrap();
        let trim = |document: &TrackerDocument| Trim::plan(document, &policy, today, &BTreeMap::new()).events("inflight-1.md");
        let (stream, actor) = (tracker.stream.clone(), Actor::person("tester").driver());
        let stamp = Stamp::unrecorded(1, &stream, 2, Timestamp::EPOCH, &actor);
        let mut archive = String::new();
        for event in trim(&tracker.document) {
            Tracker::admit(Some(&tracker), &event, &stamp).unwrap();
            archive.extend(event.archive_file().map(|(_, text)| text));
            tracker.apply(event, &stamp);
        }
        prop_assert_eq!(trim(&tracker.document), []);
        let after = tracker.text() + &archive;
        let copies = |text: &str, line: &str| content(text).iter().filter(|it| **it == line).count();
        for line in content(&file) {
            prop_assert!(copies(&after, line) >= copies(&file, line), "{line:?} is not in {after}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_brief_is_bounded_and_names_every_entry_that_can_fit(
        groups in vec((0..40_u8, 1..200_usize, 0..150_usize, 0..3000_usize), 1..8),
    ) {
        let (mut file, mut count) = ("## Right now\n".to_owned(), 0);
        for (owner, entries, headline, body) in groups {
            let (headline, body) = ("é\u{1b}".repeat(headline), "é".repeat(body / entries));
            for _ in 0..entries {
                // Some groups are the session's own, and some have an owner for each entry.
                let owner = match owner { 0..12 => 0, 12..24 => count + 1, _ => owner.into() };
                file += &format!("**2026-03-01 [session s{owner} #{count:06}] {headline}** {body}\n");
                count += 1;
            }
        }
        let (document, roster) = (tracker_of(&file).document, Roster::empty(Timestamp::EPOCH));
        let brief = Brief::new(&document, Some(&"s0".parse().unwrap()), &roster);
        let brief = brief.text("session start").unwrap();
        prop_assert!(brief.len() < 6000);
        let named = (0..count).filter(|n| brief.contains(&format!("{n:06}"))).count();
        // An id takes eight bytes, and the words around the ids take under five hundred.
        prop_assert!(named >= count.min(5500 / 8), "{named} of {count}: {brief}");
    }
}
