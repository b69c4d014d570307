//! Keeps the machines pure: outside its `live/` folder, none names a clock, a file or a process.

use std::path::Path;

const MACHINES: [&str; 4] = ["episode", "flight", "mission", "tracker"];

/// The standard library's effects, our own wrappers of them, and what has no fixed order.
const IMPURE: [&str; 33] = [
    "::now(",
    ".local()",
    ".in_local_zone(",
    "SystemTime",
    "Instant",
    "std::fs",
    "io::",
    "env::",
    "net::",
    "process::",
    "thread::",
    "print!",
    "println!",
    "files::",
    "input::read_t",
    "input::open",
    "Document::",
    "::of_file(",
    ".exists()",
    ".is_dir()",
    ".is_file()",
    ".metadata(",
    "::fresh(",
    "fastrand",
    "getrandom",
    "tokio",
    "async ",
    "live::",
    "Store",
    "Journal",
    "Repository",
    "HashMap",
    "HashSet",
];

/// The impure things that a line of code names.
fn impurities(line: &str) -> impl Iterator<Item = &'static str> {
    // What follows a quote may be prose.
    let code =
        line.split("//").next().unwrap_or_default().split('"').step_by(2).collect::<String>();
    let code = code.replace("files::Access", "");
    IMPURE.into_iter().filter(move |word| code.contains(word))
}

#[test]
fn no_machine_has_an_effect() {
    let (source, mut found, mut lines) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new(), 0);
    for machine in MACHINES {
        let is_pure =
            |entry: &walkdir::DirEntry| entry.file_name() != "live" && entry.file_name() != "tests";
        let entries = walkdir::WalkDir::new(source.join(machine)).into_iter().filter_entry(is_pure);
        for file in entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
            let text = std::fs::read_to_string(file.path()).unwrap();
            for (line, number) in text.lines().zip(1..) {
                found.extend(
                    impurities(line)
                        .map(|word| format!("{}:{number}: {word}", file.path().display())),
                );
                lines += 1;
            }
        }
    }
    assert!(found.is_empty() && lines > 1000, "{found:#?}");
}

#[test]
fn an_effect_is_seen_in_code_and_not_in_prose() {
    assert_eq!(Vec::from_iter(impurities("let at = Timestamp::now();")), ["::now("]);
    assert_eq!(impurities(r#"hint("print it"); // with std::fs::read"#).count(), 0);
}
