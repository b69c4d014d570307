//! What has to hold at the end of every seed. Each story adds checks of its own.

use std::fs;

use super::faults::Fault;
use super::stage::Stage;
use crate::{Event, Journal, Query};

pub fn all(stage: &Stage) {
    let journal = stage.journal();
    no_acknowledged_event_is_lost(stage, &journal);
    no_effect_happens_twice(stage);
    // This admits every event again, and compares every snapshot with its events.
    journal.verify(None).expect("rules and caches");
    every_projection_equals_its_replay(stage, &journal);
    let events = journal.events(&Query::default()).unwrap();
    the_format_is_the_oldest_that_holds_the_events(&journal, &events);
    stage.stories.iter().for_each(|part| part.borrow().story.check(&events, &stage.world));
}

/// One too old would be misread by an older build, and one too new would shut that build out.
fn the_format_is_the_oldest_that_holds_the_events(journal: &Journal, events: &[Event]) {
    let format = journal.store.read(|view| view.format()).unwrap();
    assert_eq!(Some(format), events.iter().map(|event| event.format).max(), "format");
}

fn no_acknowledged_event_is_lost(stage: &Stage, journal: &Journal) {
    let acknowledged = stage.world.host().acknowledged.clone();
    for head in acknowledged {
        let found = journal.store.read(|view| view.head_at(head.seq)).unwrap();
        assert_eq!(found, Some(head), "durability: an acknowledged commit is lost");
    }
}

fn no_effect_happens_twice(stage: &Stage) {
    let programs = &stage.world.host().programs;
    assert_eq!(programs.done_twice, [""; 0], "once only");
    assert!(programs.seats_opened <= 1, "once only: the mission has had two seats");
    assert!(programs.is_quiet(), "a worker was left running");
}

fn every_projection_equals_its_replay(stage: &Stage, journal: &Journal) {
    // No command but this one looks at the files of episodes and archives that are long closed.
    if stage.world.host().faults.tally.contains_key(&Fault::PowerCut) {
        let head = journal.head().unwrap();
        journal.store.rebuild(false).unwrap();
        assert_eq!(journal.head().unwrap(), head, "projections: a power cut was taken for an edit");
    }
    for part in &stage.stories {
        let Some((kind, folder)) = part.borrow().story.files() else { continue };
        let tip = journal.streams().unwrap().into_iter().find(|tip| tip.stream.kind() == kind);
        for (name, content) in journal.replay(&tip.unwrap().stream, None).unwrap().files() {
            let on_disk = fs::read_to_string(folder.join(name)).ok();
            assert_eq!(on_disk.as_deref(), Some(content), "projections: {name:?}");
        }
    }
}
