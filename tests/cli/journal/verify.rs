use std::fs;

use super::{database_path, tamper, three_notes};

#[test]
fn an_anchor_has_to_lie_on_the_history() {
    let sandbox = three_notes();
    let anchor = sandbox.head();
    sandbox.run("append note/a later").ok();
    sandbox.sh("contrail export >backup").ok();
    for verify in ["verify", "verify --file backup"] {
        let against = |seq| format!("{verify} --anchor {seq}{}", &anchor[1..]);
        sandbox.run(&against(3)).ok().says("4 events in 2 streams");
        sandbox.refuses(&against(2), 1).says("not the one that the anchor has seen");
        sandbox.refuses(&against(5), 1).says("ends at event 4");
        sandbox.refuses(&format!("{verify} --anchor 3:abc"), 2).says("SEQ:HASH");
    }
}

#[test]
fn a_tampered_event_is_named_and_never_served() {
    let sandbox = three_notes();
    for seq in [3_u64, 2] {
        tamper(&sandbox, "events", &seq.to_be_bytes(), |record| {
            *record.as_mut().unwrap().iter_mut().nth_back(3).unwrap() = b'X';
        });
    }
    for command in ["verify", "verify --accept-rollback", "log", "export", "replay note/b"] {
        sandbox.refuses(command, 1).says("event 2 does not match its hash");
    }
    assert_eq!(sandbox.run("verify --json").exits(1).json()["ok"], false);
}

#[test]
fn a_tampered_table_is_found() {
    let seq = |seq: u64| seq.to_be_bytes().to_vec();
    let version = |version| [b"note/a\0".to_vec(), seq(version)].concat();
    for (table, key, value, problem) in [
        ("events", seq(2), None, "event 2 is missing"),
        ("events", seq(2), Some(vec![1]), "event 2 cannot be read"),
        ("versions", version(2), Some(seq(2)), "version index disagrees with event 3"),
        ("versions", version(3), Some(seq(3)), "version index disagrees"),
        ("keys", b"note/a\0k1".to_vec(), None, "key index disagrees with event 1"),
        ("keys", b"note/a\0k2".to_vec(), Some(seq(1)), "key index disagrees"),
    ] {
        let sandbox = three_notes();
        tamper(&sandbox, table, &key, |row| *row = value);
        sandbox.refuses("verify", 1).says(problem);
    }
}

#[test]
fn a_garbled_index_row_never_hides_an_event() {
    let last = [b"note/a\0".as_slice(), &2_u64.to_be_bytes()].concat();
    for (table, row, command) in [
        ("versions", last.as_slice(), "append note/a t"),
        ("versions", &last, "log --stream note/a"),
        ("keys", b"note/a\0k1", "append note/a t --key k1"),
    ] {
        let (sandbox, mut seq, mut garbled) = (three_notes(), None, row.to_vec());
        garbled[6] = 1;
        tamper(&sandbox, table, row, |value| seq = value.take());
        tamper(&sandbox, table, &garbled, |value| *value = seq);
        sandbox.refuses(command, 1).says("index disagrees with event");
    }
}

#[test]
fn a_tampered_stored_head_is_found() {
    let sandbox = three_notes();
    tamper(&sandbox, "events", &2_u64.to_be_bytes(), |record| record.as_mut().unwrap()[0] ^= 1);
    sandbox.refuses("verify", 1).says("the head stored with event 2");
}

#[test]
fn a_damaged_snapshot_is_found_and_rebuilt() {
    let sandbox = three_notes();
    sandbox.sh("CONTRAIL_HOME=other contrail append note/c t").ok();
    sandbox.sh("CONTRAIL_HOME=other contrail export | contrail import -").ok();
    tamper(&sandbox, "snapshots", b"local/journal", |row| *row = Some(vec![7; 99]));
    sandbox.run("streams note/c").ok().says("imported");
    sandbox.refuses("verify", 1).says("snapshot of local/journal");
    sandbox.sh("contrail rebuild; contrail verify").ok();
}

#[test]
fn a_head_file_that_lags_is_healthy_and_catches_up() {
    let sandbox = three_notes();
    let file = sandbox.journal_home().join("head");
    for lagging in [sandbox.head() + "\n", String::new(), "\0".repeat(67)] {
        sandbox.run("append note/a t").ok();
        fs::write(&file, lagging).unwrap();
        sandbox.sh("contrail verify; contrail append note/a t").ok();
        assert_eq!(fs::read_to_string(&file).unwrap(), sandbox.head() + "\n");
    }
}

#[test]
fn a_head_file_that_cannot_be_read_is_not_passed_over() {
    let sandbox = three_notes();
    let file = sandbox.journal_home().join("head");
    fs::write(&file, "scribble").unwrap();
    sandbox.refuses("verify", 1).says("holds no head");
    sandbox.run("verify --accept-rollback").ok().says("recorded the loss");
    // A link to itself cannot be opened even by root, whom permissions do not stop.
    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("head", &file).unwrap();
    sandbox.refuses("verify", 1).says("cannot open");
    sandbox.refuses("verify --accept-rollback", 1).says("cannot open");
}

#[test]
fn a_database_that_is_cut_replaced_or_gone_is_reported() {
    let sandbox = three_notes();
    let whole = fs::read(database_path(&sandbox)).unwrap();
    for bytes in [&[][..], b"some other file", &whole[..100], &whole[..whole.len() / 2]] {
        fs::write(database_path(&sandbox), bytes).unwrap();
        for command in ["verify", "append note/a t"] {
            sandbox.run(command).exits(1).says("damaged").says("hint: ");
        }
    }
    fs::remove_file(database_path(&sandbox)).unwrap();
    sandbox.refuses("verify", 1).says("the head file has seen event 3");
}

#[test]
fn a_wiped_page_is_damage_and_never_a_crash() {
    let sandbox = three_notes();
    let whole = fs::read(database_path(&sandbox)).unwrap();
    let mut found = 0;
    for (index, page) in whole.chunks(4096).enumerate().filter(|(_, page)| page[0] != 0) {
        let mut wiped = whole.clone();
        wiped[index * 4096..][..page.len()].fill(0);
        fs::write(database_path(&sandbox), wiped).unwrap();
        for command in ["verify", "append note/a t"] {
            let run = sandbox.run(command);
            if run.code != Some(0) {
                found += usize::from(run.exits(1).says("hint: ").stderr.contains("its pages"));
            }
        }
    }
    assert!(found > 0);
}
