use std::fs;

use super::{Counter, added, author, counter, new_store};
use crate::ErrorKind;
use crate::journal::{Machine, OpenStream};

#[test]
fn a_refused_write_leaves_the_state_as_the_journal_has_it() {
    let (_home, store) = new_store();
    let mut stream = OpenStream::<Counter>::fresh(&store, "a");
    stream.record(&author(), [added(1), added(100)]).unwrap_err();
    assert!(stream.get().is_none());
    stream.record(&author(), [added(1)]).unwrap();
    stream.record(&author(), [added(2), added(100)]).unwrap_err();
    assert_eq!(stream.state().unwrap().summary(), 1);
}

#[test]
fn a_failed_catch_up_does_not_replace_the_error_that_caused_it() {
    let (home, store) = new_store();
    let (file, aside) = (home.path().join("journal.redb"), home.path().join("aside"));
    let mut stream = OpenStream::<Counter>::fresh(&store, "a");
    stream.record(&author(), [added(1)]).unwrap();

    let written = stream.write(|editor| {
        editor.record(&author(), added(2))?;
        store.close();
        fs::rename(&file, &aside).unwrap();
        fs::write(&file, "not a journal").unwrap();
        editor.record(&author(), added(100))
    });
    assert_eq!(written.unwrap_err().to_string(), "the amount is too large");
    assert_eq!(stream.catch_up().unwrap_err().kind(), ErrorKind::Damaged);

    // The event that did not commit is gone once the journal can be read again.
    fs::rename(&aside, &file).unwrap();
    stream.record(&author(), [added(3)]).unwrap();
    assert_eq!(stream.state().unwrap().summary(), 2);
    store.verify(&[]).unwrap();
}

#[test]
fn a_stream_that_has_yet_to_begin_gives_way_to_one_that_has() {
    let (_home, store) = new_store();
    let mut late = OpenStream::<Counter>::fresh(&store, "a");
    let mut first = OpenStream::<Counter>::load(&store, &counter()).unwrap();
    first.record(&author(), [added(1)]).unwrap();
    late.follow_locked(|| Ok(Some(counter()))).unwrap();
    late.record(&author(), [added(2)]).unwrap();
    first.follow(|| Ok(None)).unwrap();
    assert_eq!(first.state().unwrap().summary(), 2);
}
