//! Random commands and raw appends, by anyone: many against the machine alone, and a few against a
//! real journal and folder. The [`model`] says which must be refused, and what must follow.

mod model;

use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use self::model::{Act, Attempt, Model};
use super::Agent;
use super::event::{EpisodeEvent, Remarks};
use super::handoff::{Return, Role as Part};
use super::live::{Folder, Opening};
use crate::journal::{Machine, Stamp};
use crate::testing::seeded::seeded;
use crate::worker::Usage;
use crate::{Actor, Draft, Error, ErrorKind, Journal, Result, Role, Timestamp};

const TODOS: &str = "todo_list/202601/02.json";

struct World {
    _root: TempDir,
    path: PathBuf,
    journal: Journal,
}

impl World {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("agent");
        fs::create_dir_all(path.join(TODOS).parent().unwrap()).unwrap();
        let journal = Journal::new(root.path().join("journal"), Actor::person("tester"));
        let world = Self { _root: root, path, journal };
        world.folder().decide(EpisodeEvent::ErrandsRun {}).unwrap();
        world
    }

    fn folder(&self) -> Folder<'_> {
        Folder::open(&self.journal.store, &self.path, self.journal.actor.clone()).unwrap()
    }

    /// The `n`th attempt, through its entry point.
    fn attempt(&mut self, Attempt { act, raw, by, stale }: Attempt, n: usize) -> Result<()> {
        self.journal.actor.role = by;
        let mut folder = self.folder();
        let agent = folder.agent().into_owned();
        let id = named(&agent, stale);
        fs::write(self.path.join(TODOS), r#"[{"id": "t1", "done": false}]"#).unwrap();
        if raw {
            let (event_type, data) = event(act, id, n);
            let draft = Draft::new(agent.stream.as_str(), event_type, &data.to_string())?;
            return self.journal.append(draft).map(drop);
        }
        let named = stale.then_some(id);
        let mut report =
            |part, said: Value| folder.report(named, part, Return::read(part, &said.to_string())?);
        match act {
            Act::Plan { takes_todo } => {
                report(Part::Planner, json!({"objective": "Do it", "takes": one(takes_todo, "t1")}))
            }
            Act::Execute { blocker, status } => {
                if let Some(open) = agent.open().filter(|_| status) {
                    let typed =
                        open.text.replacen("\n---", "\n status: completed\neval_rounds: 9\n---", 1);
                    fs::write(self.path.join(&open.path), typed).unwrap();
                }
                report(
                    Part::Executor,
                    json!({"summary": "Did it", "blockers": one(blocker, "No key")}),
                )
            }
            Act::Evaluate { pass, fix } => report(
                Part::Evaluator,
                json!({"verdict": verdict(pass), "fixes": one(fix, "More")}),
            ),
            Act::Begin { heartbeat } => folder.begin(Opening {
                heartbeat: heartbeat.map(|it| it.to_string()),
                ..Opening::default()
            }),
            Act::Block => folder.block(named, "No key".into()),
            Act::Close { .. } => folder.close(named, Remarks::default(), &[]),
            Act::CloseTodo { force } => return folder.close_todo("2026-01-02/t1", force).map(drop),
            _ => unreachable!("{act:?} has no command"),
        }
        .map(drop)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap_or_default()
    }

    fn assert_files_agree_with(&self, model: &Model, taken: Option<Act>) {
        assert_eq!(self.read(TODOS).contains("true"), matches!(taken, Some(Act::CloseTodo { .. })));
        let agent = self.folder().agent().into_owned();
        assert_eq!(agent.listings.len(), model.stories.len());
        for (listing, story) in agent.in_order().into_iter().zip(&model.stories) {
            let text = self.read(&listing.path);
            let values =
                |key| Vec::from_iter(text.lines().filter_map(|line| line.trim().strip_prefix(key)));
            assert_eq!(values("status: "), Vec::from_iter(story.status), "{story:?}");
            assert_eq!(values("eval_rounds: "), [story.evaluations().to_string()], "{story:?}");
        }
        let failed = model.stories.iter().filter(|story| story.status == Some("failed"));
        assert_eq!(self.read("mailbox/human.jsonl").lines().count(), failed.count());
    }
}

/// The id of the latest episode, or of the one before it.
fn named(agent: &Agent, stale: bool) -> &str {
    agent.in_order().into_iter().nth_back(stale.into()).map_or("ep.none", |listing| &listing.id)
}

fn one(is_there: bool, item: &str) -> Vec<&str> {
    Vec::from_iter(is_there.then_some(item))
}

fn verdict(pass: bool) -> &'static str {
    if pass { "pass" } else { "fail" }
}

/// An act's `type` and `data`, as someone who has read the schema would write them.
fn event(act: Act, episode: &str, n: usize) -> (&'static str, Value) {
    let worker = json!({"program": "claude", "allow_tools": []});
    let begun = |heartbeat: Option<u8>, crew: Value| {
        let heartbeat = heartbeat.map_or(format!("raw-{n}"), |it| it.to_string());
        json!({"heartbeat": heartbeat, "domain": "raw", "slug": n.to_string(), "crew": crew})
    };
    let (event_type, mut data) = match act {
        Act::Begin { heartbeat } => ("episode_begun", begun(heartbeat, Value::Null)),
        Act::BeginWithCrew => {
            let crew = json!({"planner": worker, "executor": worker, "evaluator": worker, "timeout_secs": 1, "threads": []});
            ("episode_begun", begun(None, crew))
        }
        Act::Plan { takes_todo } => (
            "episode_planned",
            json!({"objective": "Do it", "notes": {"takes": one(takes_todo, "T1")}}),
        ),
        Act::Execute { status: true, .. } => {
            ("episode_executed", json!({"summary": "Did it", "status": "completed"}))
        }
        Act::Execute { blocker, .. } => (
            "episode_executed",
            json!({"summary": "Did it", "notes": {"blockers": one(blocker, "No key")}}),
        ),
        Act::Evaluate { pass, fix } => (
            "episode_evaluated",
            json!({"verdict": verdict(pass), "notes": {"fixes": one(fix, "More")}}),
        ),
        Act::Block => ("episode_blocked", json!({"reason": "No key"})),
        Act::Close { as_completed } => {
            ("episode_closed", json!({"status": if as_completed { "completed" } else { "failed" }}))
        }
        Act::CloseTodo { force } => {
            ("todo_closed", json!({"todo": {"day": "2026-01-02", "id": "t1"}, "overruled": force}))
        }
        Act::Interrupt { heartbeat } => {
            ("episode_interrupted", json!({"by_heartbeat": heartbeat.to_string()}))
        }
        Act::StartRole => ("role_started", json!({"role": "executor", "worker": worker})),
        Act::EndRole => ("role_ended", json!({"usage": Usage::default()})),
    };
    if act.names_an_episode() {
        data["episode"] = episode.into();
    }
    (event_type, data)
}

/// Any act at all, or with `None` the one that is due, which is how a sequence gets deep.
fn acts() -> impl Strategy<Value = Option<Act>> {
    let (coin, rare) = (any::<bool>(), prop::bool::weighted(0.3));
    let act = prop_oneof![
        2 => prop::option::of(0..3_u8).prop_map(|heartbeat| Act::Begin { heartbeat }),
        2 => coin.prop_map(|takes_todo| Act::Plan { takes_todo }),
        4 => (rare, rare).prop_map(|(blocker, status)| Act::Execute { blocker, status }),
        4 => (rare, coin).prop_map(|(pass, fix)| Act::Evaluate { pass, fix }),
        1 => Just(Act::Block),
        4 => coin.prop_map(|as_completed| Act::Close { as_completed }),
        4 => coin.prop_map(|force| Act::CloseTodo { force }),
        1 => (0..3_u8).prop_map(|heartbeat| Act::Interrupt { heartbeat }),
        6 => prop::sample::select(&[Act::BeginWithCrew, Act::StartRole, Act::EndRole]),
    ];
    prop::option::weighted(0.65, act)
}

/// An act; whether a due evaluation passes; and the rest of an [`Attempt`].
type Move = (Option<Act>, bool, bool, Role, bool);

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let by = prop::sample::select(&[Role::Person, Role::Driver, Role::Worker]);
    let (lucky, raw, stale) =
        (prop::bool::weighted(0.25), any::<bool>(), prop::bool::weighted(0.05));
    prop::collection::vec((acts(), lucky, raw, by, stale), 40..100)
}

/// Plays `moves` through `entry_point`, which has to refuse just what the model does.
fn play<W>(
    world: &mut W,
    moves: Vec<Move>,
    always_raw: bool,
    entry_point: impl Fn(&mut W, Attempt, usize) -> Result<()>,
    assert_agrees: impl Fn(&W, &Model, Option<Act>),
) {
    let mut model = Model::default();
    for (n, (act, lucky, raw, by, stale)) in moves.into_iter().enumerate() {
        let act = act.unwrap_or_else(|| model.due(lucky));
        let stale = stale && act.names_an_episode() && model.stories.len() > 1;
        let attempt = Attempt { act, raw: always_raw || raw || !act.has_command(), by, stale };
        let (outcome, is_allowed) = (entry_point(world, attempt, n), model.allows(attempt));
        assert_eq!(
            outcome.as_ref().err().map(Error::kind),
            (!is_allowed).then_some(ErrorKind::Refused),
            "{attempt:?} gave {outcome:?} in {model:?}"
        );
        if is_allowed {
            model.take(act);
        }
        assert_agrees(world, &model, is_allowed.then_some(act));
    }
}

/// An event straight to the machine, as every entry point sends it.
fn offer(agent: &mut Agent, Attempt { act, by, stale, .. }: Attempt, n: usize) -> Result<()> {
    let (event_type, data) = event(act, named(agent, stale), n);
    let event = serde_json::from_value(json!({event_type: data}))
        .map_err(|cause| Error::refused(cause.to_string()))?;
    let (stream, actor) = (agent.stream.clone(), Actor { role: by, ..Actor::person("tester") });
    let stamp = Stamp::unrecorded(1, &stream, agent.version + 1, Timestamp::EPOCH, &actor);
    Agent::admit(Some(agent), &event, &stamp).map(|()| agent.apply(event, &stamp))
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn no_event_leads_round_the_rules(moves in moves()) {
        let mut agent = Agent::new("episode/agent".parse().unwrap(), "/agent".into());
        play(&mut agent, moves, true, offer, |agent, model, _| {
            let listed = agent.in_order().into_iter().map(|it| (it.status.as_str(), it.eval_rounds));
            let told = model.stories.iter().map(|it| (it.status.unwrap_or("in_progress"), Some(it.evaluations())));
            assert_eq!(Vec::from_iter(listed), Vec::from_iter(told));
        });
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 50, ..seeded(4) })]

    #[test]
    fn no_command_or_append_leads_round_the_rules(moves in moves()) {
        let mut world = World::new();
        play(&mut world, moves, false, World::attempt, World::assert_files_agree_with);
        prop_assert!(world.journal.store.rebuild(true).unwrap().differing.is_empty());
        world.journal.verify(None).unwrap();
    }
}
