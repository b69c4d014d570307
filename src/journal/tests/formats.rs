use super::{Counter, CounterEvent, added, author, counter, new_store};
use crate::base::json::to_json;
use crate::journal::store::record;
use crate::journal::{Draft, Event, Head, OpenStream, Store, StreamId};
use crate::{ErrorKind, Result};

fn append(store: &Store, stream: &str, data: &str) -> Result<Event> {
    let draft = Draft::new(stream, "added", data)?;
    store.write(|tx| Ok(tx.append(draft, &author())?.event))
}

fn format(store: &Store) -> u32 {
    store.read(|view| view.format()).unwrap()
}

fn export(store: &Store, only: Option<&StreamId>) -> String {
    let mut file = String::new();
    let write_line = |line: &str| {
        file.extend([line, "\n"]);
        Ok(())
    };
    store.export(only, write_line).unwrap();
    file
}

/// A note, and a counter whose events have formats 1, 2 and 1.
fn raised() -> (tempfile::TempDir, Store) {
    let (home, store) = new_store();
    append(&store, "note/a", "{}").unwrap();
    let metres = CounterEvent::Added { amount: 2, unit: Some("m".into()) };
    let mut stream = OpenStream::<Counter>::load(&store, &counter()).unwrap();
    stream.record(&author(), [added(1), metres, added(3)]).unwrap();
    (home, store)
}

#[test]
fn a_journal_rises_with_the_first_newer_event_that_commits() {
    let (_home, store) = new_store();
    assert_eq!(append(&store, "counter/a", r#"{"amount":0}"#).unwrap().format, 1);
    let refusal = append(&store, "counter/a", r#"{"amount":0,"unit":"m"}"#).unwrap_err();
    assert_eq!(refusal.to_string(), "format 2 has no empty amounts");
    assert_eq!(format(&store), 1);

    assert_eq!(append(&store, "counter/a", r#"{"amount":1,"unit":"m"}"#).unwrap().format, 2);
    assert_eq!(append(&store, "counter/a", r#"{"amount":1}"#).unwrap().format, 1);
    assert_eq!(format(&store), 2);
}

#[test]
fn a_machine_is_told_the_format_and_the_hash_of_each_event() {
    let (_home, store) = raised();
    let events: Vec<Event> = store.read(|it| it.stream_after(&counter(), 0)?.collect()).unwrap();
    let loaded = store.read(|view| view.load::<Counter>(&counter())).unwrap();
    let expected = [(1, events[0].hash), (2, events[1].hash), (1, events[2].hash)];
    assert_eq!(loaded.state().unwrap().stamps, expected);
}

#[test]
fn every_copy_of_a_raised_journal_is_raised() {
    let (_home, store) = raised();
    let [imported, backup, recovered] = [(); 3].map(|()| new_store());
    imported.1.import(export(&store, None).as_bytes(), false, &author()).unwrap();
    store.back_up(backup.0.path()).unwrap();
    assert!(store.recover(recovered.0.path(), &[]).unwrap().is_whole);
    for (_home, copy) in [imported, backup, recovered] {
        copy.verify(&[]).unwrap();
        assert_eq!(format(&copy), 2);
        assert_eq!(export(&copy, Some(&counter())), export(&store, Some(&counter())));
    }
}

#[test]
fn an_export_has_the_newest_format_among_its_events() {
    let (_home, store) = raised();
    let notes = export(&store, Some(&"note/a".parse().unwrap()));
    assert!(notes.starts_with(r#"{"contrail_export":{"format":1,"#), "{notes}");
    let whole = export(&store, None);
    assert!(whole.starts_with(r#"{"contrail_export":{"format":2,"#), "{whole}");

    let (_home, target) = new_store();
    let lowered = whole.replacen(r#""format":2"#, r#""format":1"#, 1);
    let refusal = target.import(lowered.as_bytes(), false, &author()).unwrap_err().to_string();
    assert!(refusal.contains("event 3 has format 2, and the export's first line says 1"));
    target.import(notes.as_bytes(), false, &author()).unwrap();
    assert_eq!(format(&target), 1);
}

#[test]
fn an_event_that_uses_more_than_its_format_has_is_refused() {
    let (_home, source) = new_store();
    let mut event = append(&source, "counter/a", r#"{"amount":1,"unit":"m"}"#).unwrap();
    event.format = 1;
    event.hash = record::hash(&event);
    let file = format!(
        "{{\"contrail_export\":{{\"format\":1,\"stream\":null}}}}\n{}\n{{\"end\":{}}}\n",
        to_json(&event),
        to_json(&Head::default().advance(event.hash))
    );
    let (_home, target) = new_store();
    let problem = "needs format 2, and is stamped with format 1";
    let refusal = target.import(file.as_bytes(), false, &author()).unwrap_err();
    assert!(refusal.to_string().contains(problem), "{refusal}");

    target.write(|tx| tx.insert(&event)).unwrap();
    let damage = target.verify(&[]).unwrap_err();
    assert!(damage.kind() == ErrorKind::Damaged && damage.to_string().contains(problem));
}

#[test]
fn verify_finds_a_format_number_that_was_lowered() {
    let (_home, store) = raised();
    let note = Draft::new("note/a", "added", "{}").unwrap();
    store.write(|tx| tx.append(note, &author()).and_then(|_| tx.tables.set_format(1))).unwrap();
    let damage = store.verify(&[]).unwrap_err().to_string();
    assert_eq!(damage, "event 3 has a newer format than the journal's format 1");
}
