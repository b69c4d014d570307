mod free;

use super::*;

const SPEC_KIT: &str = include_str!("../samples/spec-kit.md");
const KIRO: &str = include_str!("../samples/kiro.md");
const OPENSPEC: &str = include_str!("../samples/openspec.md");
const TASK_MASTER: &str = include_str!("../samples/task-master.json");
const BEADS: &str = include_str!("../samples/beads.jsonl");
const RALPH: &str = include_str!("../samples/ralph.json");

fn read(plan: &str) -> Result<Imported> {
    import(plan, &Options::default(), &Setting::default())
}

/// Each node with its tasks, and then each edge.
#[track_caller]
fn shape_with(plan: &str, options: Options) -> String {
    let Dag { nodes, paths, .. } = import(plan, &options, &Setting::default()).unwrap().dag;
    let nodes = nodes.iter().map(|node| format!("{}[{}]", node.id, node.source.join(",")));
    let edges = paths[0].edges.iter().map(|edge| format!("{}>{}", edge.0, edge.1));
    nodes.chain(edges).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn shape(plan: &str) -> String {
    shape_with(plan, Options::default())
}

#[track_caller]
fn assert_notes(plan: &str, endings: &[&str]) {
    let notes = read(plan).unwrap().notes;
    let has = |ending: &&str| notes.iter().any(|note| note.ends_with(ending));
    assert!(notes.len() == endings.len() && endings.iter().all(has), "{notes:#?}");
}

#[test]
fn spec_kit_flies_a_phase_at_a_time() {
    let nodes = "phase-2[T003] phase-3[T004,T004a] phase-4[T005] final-phase[T006] phase-2>phase-3";
    assert_eq!(shape(SPEC_KIT), format!("{nodes} phase-3>phase-4 phase-4>final-phase"));
    assert_eq!(
        shape_with(SPEC_KIT, Options { parallel: true, ..Options::default() }),
        format!("{nodes} phase-2>phase-4 phase-3>final-phase phase-4>final-phase")
    );
    let nodes = read(SPEC_KIT).unwrap().dag.nodes;
    assert_eq!(
        nodes[0].description,
        "Phase 2: Foundation\n\n**Purpose**: what every story needs\n\n- [ ] T003 [P] Add the loader\n  - [ ] It reads CSV"
    );
    assert_eq!(nodes[1].done_condition.as_deref(), Some("**Checkpoint**: a seed can be found"));
    assert_notes(SPEC_KIT, &["which are no tasks: 5, 45", "which are no tasks: 48"]);
}

#[test]
fn a_phase_need_not_be_a_heading() {
    let plan = "# Tasks\n\nPhase 1: Dig\n\n- [ ] T1 A\n- [ ] T2 B\n\n**Phase 2: Sow**\n\n- [ ] T3 C\n\n## Notes";
    assert_eq!(shape(plan), "phase-1[T1,T2] phase-2[T3] phase-1>phase-2");
}

#[test]
fn a_no_break_space_is_a_space() {
    for plan in [SPEC_KIT, KIRO, OPENSPEC] {
        assert_eq!(shape(&plan.replace(' ', "\u{a0}")), shape(plan));
    }
}

#[test]
fn spoiled_samples_give_a_sound_graph_or_an_error() {
    let samples = [SPEC_KIT, KIRO, OPENSPEC, TASK_MASTER, BEADS, RALPH];
    let pieces = [
        "\n", "\t", "    ", "- ", "- [ ] ", "> ", "```", "<!--", "# ", "1. ", "é", "\u{a0}", "\r",
        "\n---\n", "1", "\"", ".",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..600 {
        let mut plan = samples[round % samples.len()].to_owned();
        for _ in 0..random.usize(1..8) {
            let start = plan.floor_char_boundary(random.usize(..plan.len()));
            let end = plan.floor_char_boundary(start + random.usize(..3));
            plan.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        crate::fuzzing::plan(plan.as_bytes());
    }
}

#[test]
fn kiro_follows_its_waves_or_else_the_document() {
    let nodes = "task-2[2.2] task-3[3] task-4[4,4.1] task-5[5,5.1] task-6[6,6.1] task-2>task-3";
    assert_eq!(
        shape(KIRO),
        format!("{nodes} task-5>task-4 task-6>task-4 task-3>task-5 task-3>task-6")
    );
    let plain = KIRO.split("## Task Dependency").next().unwrap();
    assert_eq!(shape(plain), format!("{nodes} task-3>task-4 task-4>task-5 task-5>task-6"));
    let all = shape_with(plain, Options { optional: true, ..Options::default() });
    assert!(all.starts_with("task-1[1.2] task-2[2.2]"), "{all}");
    assert_eq!(
        read(KIRO).unwrap().dag.nodes[0].description,
        "Valves\n\n- [x] 2. Valves\n  - [ ] 2.2 Close a valve\n    - Even after a power cut\n    - _Requirements: 1.1_"
    );
    assert_notes(KIRO, &["--optional: 1.2", "below them: 2", "not there: 9.9"]);
}

#[test]
fn a_checklist_flies_a_group_at_a_time() {
    assert_eq!(shape(OPENSPEC), "1-parser[1.2] 3-manual[3.1,With an example] 1-parser>3-manual");
    assert_eq!(
        read(OPENSPEC).unwrap().dag.nodes[0].description,
        "1. Parser\n\n- [ ] 1.2 Read the rows\n  of any width"
    );
    assert_eq!(
        shape(
            "# To do\n1. [ ] Dig\n2. [x] Sow\n3. [ ] 3 rows\n            - [ ] Far in\n\n- [x](link)\n## Autumn\n> - [ ] Reap\n## Autumn\n- [ ] Rest"
        ),
        "dig[Dig] 3-rows[3 rows,Far in] autumn[Reap] autumn-2[Rest] dig>3-rows 3-rows>autumn autumn>autumn-2"
    );
}

#[test]
fn task_master_keeps_order_through_finished_work_and_leaves_out_what_is_deferred() {
    assert_eq!(
        shape(TASK_MASTER),
        "task-1[1] task-3[3,3.2] task-4[4,4.1] task-1>task-3 task-4>task-3"
    );
    let nodes = read(TASK_MASTER).unwrap().dag.nodes;
    assert_eq!(nodes[0].done_condition.as_deref(), Some("It survives a restart"));
    assert_eq!(
        nodes[1].description,
        "Search\n\nSubtask 3.2: Rank\n\nAfter 3.1, 4.1.\n\nNewest first"
    );
    assert_notes(
        TASK_MASTER,
        &[
            r#""master", "mobile""#,
            "deferred work: 3.4, 6",
            "3 on 99",
            "as cancelled: 7",
            "or cancelled: 7.1",
            "deferred: 3.3, 5",
        ],
    );
}

#[test]
fn task_masters_tag_is_the_one_asked_for_then_the_current_one() {
    let first = |plan: &str, tag: Option<&str>, current: Option<&str>| {
        let options = Options { tag: tag.map(Into::into), ..Options::default() };
        let setting = Setting { current_tag: current.map(Into::into), ..Setting::default() };
        import(plan, &options, &setting)
            .map_or_else(|it| it.to_string(), |it| it.dag.nodes[0].title())
    };
    assert_eq!(first(TASK_MASTER, None, Some("mobile")), "Fit a phone");
    assert_eq!(first(TASK_MASTER, Some("master"), Some("mobile")), "Store");
    assert_eq!(first(TASK_MASTER, Some("web"), None), r#"it has no tag "web""#);
    assert_eq!(
        first(&TASK_MASTER.replace("master", "web"), None, None),
        "it has several tags, and none is current"
    );
    assert_eq!(first(r#"{"web": {"tasks": [{"id": 1, "title": "A"}]}}"#, None, None), "A");
    assert_eq!(
        first(r#"{"Tasks": [{"ID": 1, "Title": "B", "Status": "In Progress"}]}"#, None, None),
        "B"
    );
}

#[test]
fn in_beads_an_epic_stands_for_its_children() {
    assert_eq!(shape(BEADS), "k-3[k-3] k-4[k-4] k-6[k-6] k-3>k-6 k-4>k-6");
    let pump = &read(BEADS).unwrap().dag.nodes[0];
    assert_eq!(
        (&*pump.description, pump.done_condition.as_deref()),
        ("Pump\n\nDesign:\nTwo stages", Some("It primes"))
    );
    assert_notes(
        BEADS,
        &["record 9", "epic: k-1, k-2, k-5", "merge-request: k-8", "k-6 on k-0", "k-1 on k-3"],
    );
}

#[test]
fn ralph_goes_by_priority_unless_a_story_has_dependencies() {
    assert_eq!(shape(RALPH), "US-1[US-1] US-3[US-3] US-1>US-3");
    assert_eq!(
        shape(&RALPH.replace(r#""priority": 1,"#, r#""dependsOn": ["US-2"],"#)),
        "US-3[US-3] US-1[US-1]"
    );
    let nodes = read(RALPH).unwrap().dag.nodes;
    assert_eq!(nodes[0].done_condition.as_deref(), Some("- A robin counts once\n- Tests pass"));
    assert_eq!(nodes[1].description, "Chart\n\nhints:\n- Use SVG");
}

#[test]
fn line_ends_tabs_and_bullets_change_nothing() {
    for plan in [SPEC_KIT, KIRO, OPENSPEC, TASK_MASTER, BEADS, RALPH] {
        let bullets = |bullet: &str| {
            plan.replace("\n- ", &format!("\n{bullet} ")).replace("  - ", &format!("  {bullet} "))
        };
        let variants = [
            plan.replace('\n', "\r\n"),
            plan.replace('\n', " \n"),
            plan.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t"),
            plan.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t").replace("- [", "-\t["),
            plan.replace("] ", "]\t"),
            bullets("*"),
            bullets("+"),
        ];
        // The context has blocks of code, which stay as they are.
        let graph = |plan: &str| Dag { context: None, ..read(plan).unwrap().dag };
        for variant in variants {
            assert_eq!(graph(&variant), graph(plan), "{variant}");
        }
    }
}

#[test]
fn what_cannot_be_flown_is_refused_with_the_reason() {
    let story = |id: u8, on: u8, passes: bool| {
        format!(r#"{{"id": "s{id}", "dependsOn": ["s{on}"], "passes": {passes}}}"#)
    };
    let cycle = format!(
        r#"{{"userStories": [{}, {}, {}]}}"#,
        story(1, 2, false),
        story(2, 3, true),
        story(3, 1, false)
    );
    for (plan, reason) in [
        ("Buy milk", "beads: a JSON object on each line"),
        ("", "It looked for"),
        (r#"{"nodes": []}"#, "It looked for"),
        (r#"{"tasks": [}"#, "not valid JSON"),
        (r#"{"tasks": [], "userStories": []}"#, "more than one format:\n  task-master"),
        ("- [ ] T001 Dig\n- [ ] 1. Sow", "more than one format:\n  spec-kit"),
        ("# Notes\n## Level 1\nProse", "It looked for"),
        (&cycle, "a cycle: s1 -> s3 -> s1"),
    ] {
        let error = read(plan).unwrap_err().to_string();
        assert!(error.contains(reason), "{plan}: {error}");
    }
    let as_ralph = Options { format: Some(Format::Ralph), ..Options::default() };
    let error = import(TASK_MASTER, &as_ralph, &Setting::default()).unwrap_err().to_string();
    assert!(error.starts_with("this is not ralph"), "{error}");
}

#[test]
fn beads_flies_what_bd_ready_would() {
    let issue =
        |id: &str, more: &str| format!(r#"{{"id": "{id}", "title": "T", "status": "open"{more}}}"#);
    let link = |kind: &str, to: &str| {
        format!(r#", "dependencies": [{{"depends_on_id": "{to}", "type": "{kind}"}}]"#)
    };
    let plan = [
        issue("a", ""),
        issue("child", &link("parent-child", "a")),
        issue("gathers", &link("waits-for", "a")),
        issue("if-a-fails", &link("conditional-blocks", "a")),
        issue("gate", r#", "issue_type": "gate""#),
        issue("gated", &link("blocks", "gate")),
        issue("in-gated", &link("parent-child", "gated")),
        issue("later", r#", "defer_until": "2999-01-01T00:00:00Z""#),
        issue("due", r#", "defer_until": "1970-01-01T00:00:00Z""#),
        issue("pin", r#", "pinned": true"#),
        issue("form", r#", "is_template": true"#),
        issue("goal", r#", "issue_type": "milestone""#),
        issue("taken", "").replace("open", "hooked"),
    ];
    assert_eq!(
        shape(&plan.join("\n")),
        "a[a] child[child] gathers[gathers] due[due] child>gathers"
    );
}

#[test]
fn a_task_in_review_is_not_flown_again() {
    let plan = r#"{"tasks": [{"id": 1, "status": "review"}, {"id": 2, "status": "pending", "dependencies": [1]}]}"#;
    assert_eq!(shape(plan), "task-2[2]");
    assert_notes(plan, &["in review: 1"]);
}

#[test]
fn a_plan_whose_ticks_are_set_has_nothing_open() {
    for plan in [SPEC_KIT, KIRO, OPENSPEC, TASK_MASTER, RALPH] {
        let nodes = read(plan).unwrap().dag.nodes;
        let ticks = Vec::from_iter(
            nodes.iter().flat_map(|node| node.ticks()).map(|key| (key.clone(), true)),
        );
        assert_eq!(shape(&ticks::set(plan, &ticks)), "", "{plan}");
    }
}
