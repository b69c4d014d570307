//! What each target in `fuzz/` does with its bytes. It is built only for those, and for tests.
//!
//! Besides not panicking, whatever a parser accepts has to hold up in the steps that follow it.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::base::json::to_json;
use crate::base::parse;
use crate::base::toolchain::{Counter, Manifest, RustFile};
use crate::episode::handoff::{self, Return};
use crate::episode::{Agent, document};
use crate::flight::attempt::report::{Report, read_answers};
use crate::flight::explain::Liveness;
use crate::flight::rehearse::Rehearsal;
use crate::flight::{self, Flight};
use crate::journal::{Machine, Stamp, read_export};
use crate::mission::{Mission, Trace};
use crate::tracker::Tracker;
use crate::tracker::brief::Brief;
use crate::tracker::check::Checked;
use crate::tracker::document::Saved;
use crate::tracker::event::TrackerEvent;
use crate::tracker::live::hook::Payload;
use crate::tracker::merge::{Base, merge};
use crate::tracker::session::{Roster, SessionId};
use crate::tracker::trim::{Policy, Trim};
use crate::worker::{Ending, Worker};
use crate::{Actor, Role, StreamId, Timestamp, plan};

/// A graph that validates reads back as itself, and each of its paths can be rehearsed.
pub fn graph(bytes: &[u8]) {
    let Ok(text) = parse::decode(bytes) else { return };
    let Ok((dag, findings)) = flight::graph::read(&text) else { return };
    if findings.check("the graph").is_err() {
        return;
    }
    assert_eq!(flight::graph::read(&to_json(&dag)).map(|(again, _)| again).as_ref(), Ok(&dag));
    let dag = Arc::new(dag);
    for path in &dag.paths {
        assert!(Rehearsal::of(&dag, &path.id).is_ok_and(|it| !it.routes.is_empty()));
    }
}

/// A plan that imports, as any format, gives a graph with no fault or warning, in which no task is twice.
pub fn plan(bytes: &[u8]) {
    let Ok(text) = parse::decode(bytes) else { return };
    for format in [None, Some(plan::Format::Kiro), Some(plan::Format::Checklist)] {
        let flag = bytes.len().is_multiple_of(2);
        let options =
            plan::Options { format, parallel: flag, optional: flag, ..Default::default() };
        let import = |text: &str| plan::import(text, &options, &plan::Setting::default());
        let Some(imported) = import(&text).ok().filter(|it| !it.dag.nodes.is_empty()) else {
            continue;
        };
        let ticks =
            imported.dag.nodes.iter().flat_map(|node| node.ticks()).map(|key| (key.clone(), true));
        let ticked = crate::base::ticks::set(&text, &Vec::from_iter(ticks));
        assert_eq!(ticked.lines().count(), text.lines().count());
        let (dag, findings) = flight::graph::read(&to_json(&imported.dag)).expect("it is a graph");
        assert!(findings.faults.is_empty() && findings.warnings.is_empty(), "{findings:?}");
        let mut seen = std::collections::BTreeSet::new();
        assert!(dag.nodes.iter().all(|node| !node.source.is_empty()));
        assert!(imported.dag.nodes.iter().flat_map(|node| &node.source).all(|id| seen.insert(id)));
        assert_eq!(
            import(&crate::base::text::unix_lines(&text).replace('\n', "\r\n")),
            Ok(imported)
        );
    }
}

/// What a leg writes or prints is read by the proof: a runner's output, a Rust file and a manifest.
/// A form feed parts the text as it is from the text as it was.
pub fn proof(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let count = |text: &str| {
        let mut counter = Counter::default();
        text.lines().for_each(|line| counter.read(line));
        counter.count()
    };
    assert_eq!(count(&text), count(&format!("Building\n{text}\nDone")));
    let file = RustFile::read(&text);
    assert!(file.code.len() <= text.len());
    let (new, old) = text.split_once('\x0c').unwrap_or((&text, ""));
    for name in ["package.json", "pyproject.toml", "setup.cfg", "Cargo.toml"] {
        let manifest = Manifest::of(name.as_ref()).expect("it is a manifest");
        let scripts = ["test"].into();
        assert_eq!(manifest.with_tests_of(new, new, &scripts), None);
        manifest.with_tests_of(new, old, &scripts);
    }
}

/// An export that is accepted has shown as many events as its head covers.
pub fn export(bytes: &[u8]) {
    let mut events = Vec::new();
    let read = read_export(bytes, &[], |event| {
        events.push(to_json(&event));
        Ok(())
    });
    assert!(read.map_or(true, |verified| verified.head.seq == events.len() as u64));
}

/// The bytes as a command's report, as a file of answers, and as each agent's transcript.
pub fn report(bytes: &[u8]) {
    let lines = || bytes.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec);
    let spoken = ["claude", "codex", "acp:any"].map(|agent| {
        Worker::of(agent).reply_in(lines(), Ending::SUCCESS, "".as_ref()).ok()?.report
    });
    for text in spoken.into_iter().flatten().chain(parse::decode(bytes)) {
        if let Ok(work) = Report::read(&text).map(|report| report.work(true)) {
            assert!(work.map_or(true, |work| work.what_proved.is_some()));
        }
        assert!(read_answers(&text, "answers").map_or(true, |answers| !answers.is_empty()));
        for role in handoff::Role::ALL {
            let _ = Return::read(role, &text).map(|it| it.tidied().into_event(role, "ep".into()));
        }
    }
}

/// Saves of `inflight.md`, parted by form feeds. Each is merged against the first, and admitted.
pub fn tracker(bytes: &[u8]) {
    let Ok(text) = parse::decode(bytes) else { return };
    let opened = json!({"tracker_opened": {"file": "/inflight.md"}});
    let (mut stream, mut base) = (Stream::<Tracker>::new(), None);
    stream.insist(read(opened));
    for save in text.split('\x0c').take(4) {
        let unknown = Base::default();
        let edit =
            merge(stream.state(), base.as_ref().unwrap_or(&unknown), &Saved::parse(save).blocks);
        for event in edit.into_iter().map(TrackerEvent::FileEdited) {
            base.iter_mut().for_each(|base| base.note(&event));
            stream.insist(event);
        }
        let tracker = stream.state();
        base.get_or_insert_with(|| Base::at(tracker.document.clone()));
        let unedited = Saved::parse(&tracker.text()).blocks;
        assert_eq!(merge(tracker, &Base::at(tracker.document.clone()), &unedited), None);
    }
    let (tracker, roster) = (stream.state(), Roster::empty(Timestamp::EPOCH));
    Checked::of(tracker, 1000, &[]);
    let brief = Brief::new(&tracker.document, "a".parse().ok().as_ref(), &roster).text("start");
    assert!(brief.is_none_or(|brief| brief.len() < 6000));
    let tight = Policy { max_lines: 5, min_entries: 1, ..Policy::DEFAULT };
    let trim =
        Trim::plan(&tracker.document, &tight, read(json!("2026-03-10")), &Default::default());
    trim.events("inflight-1.md").into_iter().for_each(|event| stream.insist(event));
}

/// An episode file is imported as it is, and a header that is set in it reads back.
pub fn episode(bytes: &[u8]) {
    let Ok(mut text) = String::from_utf8(bytes.into()) else { return };
    let (mut stream, path) =
        (Stream::<Agent>::new(), format!("{}/ep--1--a--b.md", document::FOLDER));
    stream.insist(read(json!({"agent_registered": {"folder": "/agent"}})));
    stream.insist(read(json!({"file_imported": {"path": path, "text": text}})));
    assert_eq!(stream.state().archived_file().and_then(|file| file.content).as_ref(), Some(&text));
    to_json(&crate::episode::stats::Stats::of(stream.state()));

    document::set_header(&mut text, "status", Some("failed"), "eval_rounds");
    document::append(&mut text, "Outcome", "It ended.");
    assert_eq!(document::header(&text, "status"), Some("failed"));
    assert!(document::section(&text, "Outcome").ends_with("It ended."));
}

/// A session's id from a hook's payload names one file, in the folder that it is put in.
pub fn hook(bytes: &[u8]) {
    let Ok(payload) = parse::decode(bytes).and_then(|text| Payload::read(&text)) else { return };
    if let Some(Ok(session)) = payload.session_id.map(|id| id.parse::<SessionId>()) {
        let name = std::path::Path::new(session.as_str());
        assert_eq!(name.file_name(), Some(name.as_os_str()));
    }
}

/// Lines of an export, with no hashes. What is admitted must apply, render, and survive a snapshot.
pub fn events(bytes: &[u8]) {
    let lines = || bytes.split(|byte| *byte == b'\n').take(200);
    let mut flight = Stream::<Flight>::new();
    for line in lines() {
        flight.take_line(line);
        // Few mutations get a flight's numbers right, so a short line is a move that does.
        if let (Some(_), &[verb, node, choice]) = (&flight.state, line) {
            flight.make_move(verb, node, choice);
        }
    }
    flight.state.iter().for_each(|it| drop(it.holds(Liveness::Idle, Timestamp::EPOCH)));
    flight.check();
    Stream::<Agent>::of(lines()).check();
    Stream::<Mission>::of(lines()).check();
    Stream::<Trace>::of(lines()).check();
    Stream::<Tracker>::of(lines()).check();
}

fn read<T: serde::de::DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).expect("the targets' own JSON is of its type")
}

/// One machine, with no journal.
struct Stream<M> {
    id: StreamId,
    version: u64,
    state: Option<M>,
}

impl<M: Machine> Stream<M> {
    fn new() -> Self {
        Self { id: read(json!(format!("{}/fuzz", M::KIND))), version: 0, state: None }
    }

    fn of<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut stream = Self::new();
        lines.for_each(|line| stream.take_line(line));
        stream
    }

    fn state(&self) -> &M {
        self.state.as_ref().expect("the stream has begun")
    }

    fn take_line(&mut self, line: &[u8]) {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: String,
            #[serde(borrow)]
            data: &'a RawValue,
        }
        if let Ok(Line { r#type, data }) = serde_json::from_slice(line) {
            self.take(&format!("{{{}:{data}}}", to_json(&r#type)));
        }
    }

    /// Offers an event in each role, until one is admitted.
    fn take(&mut self, json: &str) {
        let _ = [Role::Driver, Role::Person].into_iter().try_for_each(|role| {
            self.offer(serde_json::from_str(json).ok()?, role).err().map(drop)
        });
    }

    fn insist(&mut self, event: M::Event) {
        assert_eq!(self.offer(event, Role::Driver), Ok(()));
    }

    fn offer(&mut self, event: M::Event, role: Role) -> crate::Result<()> {
        let (version, actor) = (self.version + 1, Actor { name: "fuzzer".into(), role });
        let at = Timestamp::EPOCH.plus_secs(version);
        let stamp = Stamp::unrecorded(M::format_of(&event), &self.id, version, at, &actor);
        M::admit(self.state.as_ref(), &event, &stamp)?;
        match &mut self.state {
            Some(state) => state.apply(event, &stamp),
            None => self.state = M::begin(event, &stamp),
        }
        self.version = version;
        Ok(())
    }

    fn check(&self) {
        let Some(state) = &self.state else { return assert_eq!(self.version, 0) };
        let restored: M = serde_json::from_str(&to_json(state)).expect("a snapshot reads back");
        assert_eq!(restored.render(), state.render());
        assert_eq!(to_json(&restored.summary()), to_json(&state.summary()));
    }
}

impl Stream<Flight> {
    fn make_move(&mut self, verb: u8, node: u8, choice: u8) {
        let flight = self.state();
        let nodes: Vec<_> = flight.route().nodes().collect();
        let pick_from = |count: usize, byte: u8| usize::from(byte) % count.max(1);
        let Some(&ix) = nodes.get(pick_from(nodes.len(), node)) else { return };
        let (node, attempt) = (flight.route().id(ix), flight.history(ix).attempt);
        let (options, siblings) = (flight.node(ix).options(), flight.siblings(ix));
        let pick = options.get(pick_from(options.len(), choice)).map(|option| &option.label);
        let decision = json!({"pick": pick, "predicted": "a", "observed": "b", "gap": "c"});
        let news = |name: &str, mut more: Value| {
            (more["node"], more["attempt"], more["receipt"]) =
                (json!(node), json!(attempt), json!({}));
            json!({name: more})
        };
        let failure = json!({"failure": {"kind": "worker", "message": "no"}});
        let wave = flight.board.wave_for(ix);
        let event = match verb % 14 {
            0 => news("leg_done", json!({})),
            1 => news("leg_failed", failure),
            2 => news("attempt_lost", failure),
            3 => news("leg_delivered", json!({"work": {}, "branch": "b"})),
            4 => news("gate_parked", json!({})),
            5 => news("gate_decided", json!({"decision": decision})),
            6 => news("attempt_deferred", json!({"until": Timestamp::EPOCH, "reason": "quota"})),
            7 => {
                json!({"gate_answered": {"node": node, "pick": pick, "predicted": "a", "observed": "b", "gap": "c"}})
            }
            8 => json!({"node_retried": {"node": node}}),
            9 => json!({"leg_accepted": {"node": node, "attempt": attempt + 1, "wave": wave}}),
            10 => {
                json!({"node_rerouted": {"node": node, "to": siblings.get(pick_from(siblings.len(), choice))}})
            }
            11 => json!(flight.resumption()),
            _ => json!(flight.next(flight.updated_at, flight::schedule::next::Launcher::Driver)),
        };
        self.take(&event.to_string());
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    const FREE_PLAN: &str = "---\ntitle: A\n---\n# Plan\nA goal.\n## Phase 1: É\n### Task 1: One\n- [ ] a\n    - [x] b\n- ☐ c\n\
        ### [ ] Task 2: Two\n**Done when:**\n- \\[ \\] d\n## Phase 2\n#### Tasks\n1. [ ] e\n## Future\n-[ ] f\n";
    #[rustfmt::skip]
    const PROOF_SAMPLES: [&str; 4] = [
        "# tests 99999999999999999999\n# skipped 3\nTests: 1 skipped, 2 passed, 3 total\n  9223372036854775807 passing (4ms)\n  1 pending\n\
         === 2 passed, 1 skipped in 0.1s ===\nRan 3 tests in 0.1s\nOK (skipped=9)\ntest result: ok. 2 passed; 0 failed; 1 ignored\n--- PASS: TestA (0s)\n",
        "/// ```\n/// é();\n/// ```\nfn é() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn it() { assert!(true); }\n}\n",
        "{\"scripts\": {\"test\": \"jest\"}, \"jest\": {}}\x0c{\"scripts\": {\"test\": \"mocha\"}}",
        "[tool.pytest.ini_options]\nx = 1\n[lib]\ndoctest = false\n\x0c[tool:pytest]\nx = 2\n[[test]]\nname = 'a'\n",
    ];

    /// Fuzzing starts from these files, so each target has to pass its own.
    #[test]
    fn every_target_takes_its_samples() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let targets = [
            (super::graph as fn(&[u8]), "docs/examples", "dag.json"),
            (super::plan, "src/plan/samples", ""),
            (super::proof, "src/base/toolchain", ""),
            (super::export, "journal-format/golden", ".jsonl"),
            (super::events, "journal-format/golden", ".jsonl"),
            (super::report, "tests/cli/flight/recorded", ".jsonl"),
            (super::tracker, "journal-format/golden", "inflight.md"),
            (super::episode, "journal-format/golden", ".md"),
        ];
        for (target, folder, ending) in targets {
            let files = walkdir::WalkDir::new(root.join(folder)).into_iter().flatten();
            let files = files.filter(|file| file.file_type().is_file());
            let samples = files.filter(|file| file.path().to_string_lossy().ends_with(ending));
            assert!(samples.map(|file| target(&std::fs::read(file.path()).unwrap())).count() > 0);
        }
        super::hook(br#"{"session_id": "a.b"}"#);
    }

    /// Each seed splices the samples into one another. That needs no fuzzer, and finds what lies near them.
    #[test]
    fn spliced_plans_counts_and_manifests_hold_up() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let of_plans = [
            "samples/kiro.md",
            "samples/spec-kit.md",
            "samples/openspec.md",
            "samples/beads.jsonl",
            "samples/task-master.json",
        ];
        let mut plans =
            of_plans.map(|file| std::fs::read(root.join("plan").join(file)).unwrap()).to_vec();
        plans.push(FREE_PLAN.into());
        let proofs = PROOF_SAMPLES.map(Vec::from).to_vec();
        for seed in crate::testing::simulation::seeds_or("0..100") {
            let mut rng = fastrand::Rng::with_seed(seed);
            for (target, samples) in [(super::plan as fn(&[u8]), &plans), (super::proof, &proofs)] {
                let mut input = rng.choice(samples).unwrap().clone();
                for _ in 0..rng.u8(1..8) {
                    let (donor, at) = (rng.choice(samples).unwrap(), rng.usize(..=input.len()));
                    let piece = donor.iter().skip(rng.usize(..donor.len())).take(rng.usize(..60));
                    input.splice(at..input.len().min(at + rng.usize(..30)), piece.copied());
                }
                assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "seed {seed} fails");
            }
        }
    }
}
