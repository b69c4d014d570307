//! Real files with bytes flipped or cut off. `CONTRAIL_TEST_DAMAGE` sets how often each is tried.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use fastrand::Rng;
use serde_json::{Value, json};

use super::database_path;
use super::golden::restore_golden_database;
use crate::sandbox::{CONTRAIL, Run, Sandbox};

const QUERIES: [&str; 8] = [
    "verify",
    "export",
    "head",
    "streams",
    "log --json",
    "log --json --stream note/b -n 50",
    "replay flight/thin-5d1c09e4a7b2 --json",
    "flight status flight/thin-5d1c09e4a7b2 --json",
];

type Harm = fn(&[u8], &mut Rng) -> Vec<u8>;

/// Most of a database is free space, so a flip goes near a byte that is in use.
fn flip(whole: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for _ in 0..rng.usize(1..4) {
        // Now and then in the header, which is small and decides everything.
        let within = if rng.u8(..20) == 0 { 400 } else { bytes.len() };
        let used =
            std::iter::repeat_with(|| rng.usize(..within)).find(|at| bytes[*at] != 0).unwrap();
        bytes[used.saturating_sub(rng.usize(..8))] ^= rng.u8(1..);
    }
    bytes
}

fn cut(whole: &[u8], rng: &mut Rng) -> Vec<u8> {
    whole[..rng.usize(..whole.len())].into()
}

/// Every machine's events, and enough notes for each table to be a tree of several pages.
fn lived_in() -> Sandbox {
    let sandbox = Sandbox::new();
    restore_golden_database(&sandbox);
    let note = |n: usize| json!({"stream": format!("note/{}", ["a", "b", "c"][n % 3]), "type": "t", "key": n.to_string()});
    sandbox
        .run_with_input(
            "append --batch",
            (0..300).map(|n| format!("{}\n", note(n))).collect::<String>(),
        )
        .ok();
    sandbox.run("append note/b last --key last").ok();
    sandbox
}

/// Runs `trial` with each seed, and says how often it came to each verdict.
fn tally(mut trial: impl FnMut(&mut Rng) -> Vec<&'static str>) {
    let asked = std::env::var("CONTRAIL_TEST_DAMAGE");
    let mut verdicts = BTreeMap::<_, usize>::new();
    for seed in 0..asked.as_ref().map_or(12, |trials| trials.parse().unwrap()) {
        let trial = std::panic::AssertUnwindSafe(|| trial(&mut Rng::with_seed(seed)));
        let found = std::panic::catch_unwind(trial).unwrap_or_else(|_| vec!["WRONG"]);
        found.into_iter().for_each(|verdict| *verdicts.entry(verdict).or_default() += 1);
    }
    if asked.is_ok() {
        let _ = writeln!(std::io::stderr(), "{:?}: {verdicts:?}", std::thread::current().name());
    }
    assert!(!verdicts.contains_key("WRONG") && verdicts.contains_key("error"), "{verdicts:?}");
}

/// A loop that never ends is killed, and so fails.
fn run_bounded(sandbox: &Sandbox, arguments: &str) -> Run {
    sandbox.sh(&format!("ulimit -t 30; exec '{CONTRAIL}' {arguments}"))
}

#[track_caller]
fn judge(run: Run, right: impl FnOnce(&Run) -> bool) -> &'static str {
    match run.code {
        Some(1..=4) if run.stderr.contains("error: ") && run.stderr.contains("hint: ") => "error",
        Some(_) if right(&run) => "right",
        Some(_) if run.stderr.contains("warning: ") && run.stderr.contains("head file") => "warned",
        _ => panic!("a wrong answer: {:.600}", format!("{run:?}")),
    }
}

fn by_stream(sandbox: &Sandbox, home: &str) -> BTreeMap<String, Vec<Value>> {
    let mut streams = BTreeMap::<_, Vec<_>>::new();
    for event in sandbox.sh(&format!("CONTRAIL_HOME={home} contrail log --json")).ok().json_lines()
    {
        streams.entry(event["stream"].to_string()).or_default().push(event["hash"].clone());
    }
    streams
}

fn harm_the_database(harm: Harm) {
    let sandbox = lived_in();
    let (database, head) = (database_path(&sandbox), sandbox.journal_home().join("head"));
    let (whole, seen) = (fs::read(&database).unwrap(), fs::read(&head).unwrap());
    let (answers, history) =
        (QUERIES.map(|query| sandbox.run(query)), by_stream(&sandbox, "../journal"));
    tally(|rng| {
        fs::write(&database, harm(&whole, rng)).and_then(|()| fs::write(&head, &seen)).unwrap();

        sandbox.sh("rm -rf saved").ok();
        let is_whole = run_bounded(&sandbox, "recover saved --json").json()["is_whole"] == true;
        let saved = by_stream(&sandbox, "saved");
        assert!(saved.iter().all(|(stream, events)| history[stream].starts_with(events)));
        assert!(saved == history || !is_whole);
        let mut verdicts =
            vec![if saved == history { "recovered whole" } else { "recovered in part" }];

        for (query, answer) in QUERIES.iter().zip(&answers) {
            let is_same = |run: &Run| (run.code, &run.stdout) == (answer.code, &answer.stdout);
            verdicts.push(judge(run_bounded(&sandbox, query), is_same));
        }
        let version = history[r#""note/b""#].len();
        let is_at =
            |version| move |run: &Run| run.code == Some(0) && run.json()["version"] == version;
        verdicts.push(judge(
            run_bounded(&sandbox, "append note/b last --key last --json"),
            is_at(version),
        ));
        verdicts
            .push(judge(run_bounded(&sandbox, "append note/b next --json"), is_at(version + 1)));
        verdicts
    });
}

fn harm_the_export(harm: Harm) {
    let source = lived_in();
    let (whole, verified) = (source.run("export").ok().stdout, source.run("verify").ok().stdout);
    tally(|rng| {
        let sandbox = Sandbox::new();
        sandbox.write("export.jsonl", harm(whole.as_bytes(), rng));
        let verdict = judge(run_bounded(&sandbox, "verify --file export.jsonl"), |run| {
            run.stdout == verified
        });
        assert_eq!(
            judge(run_bounded(&sandbox, "import export.jsonl"), |run| run.code == Some(0)),
            verdict
        );
        assert_eq!(sandbox.head().starts_with("0:"), verdict == "error");
        vec![verdict]
    });
}

#[test]
fn a_database_with_flipped_bytes_gives_the_right_answer_or_says_so() {
    harm_the_database(flip);
}

#[test]
fn a_database_that_is_cut_gives_the_right_answer_or_says_so() {
    harm_the_database(cut);
}

#[test]
fn an_export_with_flipped_bytes_is_the_same_history_or_is_refused() {
    harm_the_export(flip);
}

#[test]
fn an_export_that_is_cut_is_refused() {
    harm_the_export(cut);
}
