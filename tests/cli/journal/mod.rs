//! The journal's commands, on streams of notes.

mod anchors;
mod append;
mod backup;
mod conventions;
mod damage;
mod faults;
mod format;
mod golden;
mod query;
mod readers;
mod recover;
mod redact;
mod transfer;
mod upgrade;
mod verify;

use std::path::PathBuf;

use redb::{ConcurrencyMode, Database, ReadableTable, TableDefinition};
use serde_json::Value;

use crate::sandbox::Sandbox;

/// In two halves, so that this file trips no scanner.
const TOKEN: &str = concat!("ghp_", "abcdefghij0123456789");

/// A journal of three events: `note/a` twice, with `note/b` between.
fn three_notes() -> Sandbox {
    let sandbox = Sandbox::new();
    let batch = r#"{"stream":"note/a","type":"opened","data":{"word":"first"},"key":"k1"}
        {"stream":"note/b","type":"opened","data":{"word":"second"}}
        {"stream":"note/a","type":"closed","data":{"word":"third"}}"#;
    sandbox.run_with_input("append --batch", batch).ok();
    sandbox
}

fn seqs(events: &[Value]) -> Vec<u64> {
    events.iter().map(|event| event["seq"].as_u64().unwrap()).collect()
}

pub fn database_path(sandbox: &Sandbox) -> PathBuf {
    sandbox.journal_home().join("journal.redb")
}

pub fn open_database(sandbox: &Sandbox) -> Database {
    let mut builder = Database::builder();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).open(database_path(sandbox)).unwrap()
}

/// Changes one row behind contrail's back. `edit` gets its value, and `None` means no row.
fn tamper(sandbox: &Sandbox, table: &str, key: &[u8], edit: impl FnOnce(&mut Option<Vec<u8>>)) {
    let database = open_database(sandbox);
    let transaction = database.begin_write().unwrap();
    let mut table = transaction.open_table(TableDefinition::<&[u8], &[u8]>::new(table)).unwrap();
    let mut value = table.get(key).unwrap().map(|value| value.value().to_vec());
    edit(&mut value);
    match value {
        Some(value) => drop(table.insert(key, value.as_slice()).unwrap()),
        None => drop(table.remove(key).unwrap()),
    }
    drop(table);
    transaction.commit().unwrap();
}
