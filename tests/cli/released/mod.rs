//! What a released contrail offered is still there: its commands, flags, exit codes and JSON fields.
//!
//! The two lists were taken from that release's own binary. To add a newer release's to them:
//! `CONTRAIL_TEST_RELEASED=/its/contrail cargo test --test cli released`

mod library;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::sandbox::Sandbox;

/// Asserts that `offers` gives each line of `list`.
fn assert_still_offers(list: &str, offers: fn(&Sandbox) -> BTreeSet<String>) {
    let list = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/released").join(list);
    let mut promised =
        BTreeSet::from_iter(fs::read_to_string(&list).unwrap().lines().map(String::from));
    if let Some(released) = std::env::var_os("CONTRAIL_TEST_RELEASED") {
        let (sandbox, link) = (Sandbox::with_repository(), "bin/contrail");
        fs::remove_file(sandbox.root.join(link)).unwrap();
        std::os::unix::fs::symlink(released, sandbox.root.join(link)).unwrap();
        promised.extend(offers(&sandbox));
        fs::write(&list, String::from_iter(promised.iter().map(|line| format!("{line}\n"))))
            .unwrap();
    }
    assert!(promised.len() > 100);
    let offered = offers(&Sandbox::with_repository());
    assert_eq!(Vec::from_iter(promised.difference(&offered)), [""; 0], "these are gone");
}

#[test]
fn every_command_and_flag_is_still_there() {
    assert_still_offers("commands.txt", |sandbox| {
        let (mut found, mut commands) = (BTreeSet::new(), vec![String::from("contrail")]);
        while let Some(command) = commands.pop() {
            let (help, mut lists_commands) =
                (sandbox.sh(&format!("{command} --help")).ok().stdout, false);
            for line in help.lines() {
                let mut words =
                    line.split([' ', ',', '=', '[', '.']).filter(|word| !word.is_empty());
                match line.len() - line.trim_start().len() {
                    0 => lists_commands = line.to_lowercase().ends_with("commands:"),
                    2 if lists_commands => {
                        let name = words.next().filter(|name| *name != "help");
                        commands.extend(name.map(|name| format!("{command} {name}")));
                    }
                    2 | 6 => {
                        let flags = words.take_while(|word| word.starts_with('-'));
                        found.extend(flags.map(|flag| format!("{command} {flag}")));
                    }
                    _ => {}
                }
            }
            found.insert(command);
        }
        found
    });
}

#[test]
fn every_exit_code_and_json_field_is_still_there() {
    assert_still_offers("fields.txt", |sandbox| {
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples");
        let mut session = sandbox.program("/bin/sh");
        session.args(["-c", include_str!("session.sh")]).arg(examples);
        let (mut found, mut step) = (BTreeSet::new(), "");
        let printed = sandbox.finish(&mut session).ok().stdout;
        for line in printed.lines() {
            match (line.strip_prefix("> "), serde_json::from_str(line)) {
                (Some(name), _) => step = name,
                (None, Ok(value)) => note_fields(&format!("{step}: "), &value, &mut found),
                (None, Err(_)) => _ = found.insert(format!("{step}: {line}")),
            }
        }
        found
    });
}

/// Notes the path and the type of each value.
fn note_fields(path: &str, value: &Value, found: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| note_fields(&format!("{path}.{key}"), it, found));
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| note_fields(&format!("{path}[]"), item, found));
            "array"
        }
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    found.insert(format!("{path} {kind}"));
}
