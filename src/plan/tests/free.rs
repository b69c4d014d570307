//! Plans as people and agents write them.

use super::{assert_notes, read};
use crate::flight::graph::Dag;

const STEPS: &str = "# Water the garden\n\n**Goal:** no plant dries out.\n\n## Phase 1: Pipes\nUse copper.\n\
    ### Task 1: Lay the main pipe\nDig first.\n```sh\n# Task 9: no task\n```\n### Task 2: Add a tap\n- Brass\n\
    ## Phase 2: Timer\n### Task 3: Open the tap at dawn\nFor ten minutes.\n## Out of scope\nSprinklers.\n\
    ## Success criteria\n- [ ] The beds are wet\n";

fn graph(plan: &str) -> Dag {
    read(plan).unwrap().dag
}

#[track_caller]
fn ids(plan: &str) -> String {
    Vec::from_iter(graph(plan).nodes.iter().map(|node| node.id.as_str())).join(" ")
}

fn conditions(plan: &str) -> Vec<String> {
    graph(plan).nodes.into_iter().map(|node| node.done_condition.unwrap_or_default()).collect()
}

#[test]
fn steps_in_prose_are_legs_and_every_other_line_is_told_to_them_all() {
    assert_eq!(ids(STEPS), "lay-main-pipe add-tap open-tap-at-dawn");
    assert_eq!(conditions(STEPS), ["", "", "- [ ] The beds are wet"]);
    let Dag { nodes, context, .. } = graph(STEPS);
    let told = nodes.iter().map(|node| node.description.as_str()).chain(context.as_deref());
    let told = Vec::from_iter(told).join("\n");
    for line in STEPS.lines().skip(1) {
        assert!(told.contains(line.trim_start_matches(['#', ' '])), "{line}");
    }
    let context = context.unwrap();
    assert!(
        context.contains("no plant") && context.contains("Sprinklers") && !context.contains("Dig"),
        "{context}"
    );
}

#[test]
fn structure_decides_which_headings_are_legs() {
    for (plan, expected) in [
        (
            "## Levels\n### Level 1: dry\nx\n## Work\n### Step 1: Dig\n### Step 2: Sow ✅\n### Step 3 (future)",
            "dig",
        ),
        (
            "## Index\n- [ ] **Phase 1: Dig** deep\n- [x] Phase 2: Sow\n## Phase 1: Dig\n- [ ] A\n## Phase 2: Sow\nText",
            "dig",
        ),
        ("## Overview\n### Phase 1: Dig\nBrief\n## Details\n### Phase 1: Dig\n- [ ] A", "dig"),
        ("## Beete\n### Aufgaben\n- [ ] A\n## Wege\n### Aufgaben\n- [ ] B", "beete wege"),
        ("## Task 1: Dig\n### Step 1: Test\n### Step 2: Commit\n## Task 2: Sow", "dig sow"),
        ("### Phase A: Dig\n### U1. Spade\nText\n### Phase B: Sow\n### U2. Seed\nText", "dig sow"),
        ("## 1.1 Dig\n- [x] A\n## 1.2 Sow\nText\n## Notes\nText", "1.2-sow"),
        ("## Units\n- [ ] **Unit 1: Dig**\n\nDeep.\n\n- [ ] **Unit 2: Sow**\n\nThin.", "dig sow"),
        ("## Context\nDry.\n## Steps\n1. Dig a bed\n2. ✅ Sow\n3. Water it", "dig-bed water-it"),
        ("**Step 1: Dig**\nDeep.\n\n**Step 2: Sow**\nThin.", "dig sow"),
        (
            "## Task 1: Verify acceptance criteria\n- [ ] A\n## Future-proof the pump\n- [ ] B",
            "verify-acceptance-criteria future-proof-pump",
        ),
    ] {
        assert_eq!(ids(plan), expected, "{plan}");
    }
}

#[test]
fn criteria_are_done_conditions_and_never_legs() {
    for title in ["## Success criteria", "## Acceptance", "## Definition of Done", "**Done when:**"]
    {
        assert_eq!(
            conditions(&format!("{title}\n- [ ] Wet\n\n## Beds\n- [ ] Dig")),
            ["- [ ] Wet"],
            "{title}"
        );
    }
    assert_eq!(
        conditions("## Step 1: Dig\n- [ ] A\n### Exit criteria\n- Deep\n## Step 2: Sow\n- [ ] B"),
        ["- Deep", ""]
    );
}

#[test]
fn what_is_put_off_is_left_out_and_listed() {
    for title in ["Won't do", "Maybe later", "🌱 Future ideas (v2)", "Out of scope", "FUTURE"] {
        let plan = format!("## Now\n- [ ] Dig\n## {title}\n- [ ] Pave");
        assert_eq!((ids(&plan), graph(&plan).context), ("now".into(), None));
        assert_notes(&plan, &["rules them out: Pave"]);
    }
}

#[test]
fn a_file_of_one_task_is_one_leg_until_it_is_done() {
    let backlog = "---\nid: task-3\ntitle: 'Warn: frost'\nstatus: To Do\n---\n\n## Description\nAt dusk.\n## Acceptance Criteria\n- [ ] #1 It rings";
    let story = "# Story 1.2: Warn of frost\n## Status\nDraft\n## Acceptance Criteria\n1. It rings\n## Tasks / Subtasks\n- [ ] Buy a bell\n## Testing\n- [ ] Freeze it";
    assert_eq!([ids(backlog), ids(story)], ["warn-frost", "warn-of-frost"]);
    assert_eq!([conditions(backlog), conditions(story)], [["- [ ] #1 It rings"], ["1. It rings"]]);
    assert_eq!(ids(&backlog.replace("To Do", "Done")), "");
}

#[test]
fn a_title_is_whole_and_a_box_is_read_however_it_is_spelled() {
    for title in ["**Auth**: add login", "*.log files", "3.5 mm jack"] {
        assert_eq!(graph(&format!("- [ ] {title}")).nodes[0].title(), title);
    }
    for open in [r"- \[ \] ", "- ☐ ", "☐ ", "### [ ] ", "-[ ] ", "- [] ", "    - [ ] "] {
        let done = open.replace("[ ", "[x").replace("[]", "[x]").replace('☐', "☑");
        for top in ["", "# Garden\n\n", "---\ntags: [a]\n---\n\n"] {
            assert_eq!(
                ids(&format!("{top}{open}Dig\n{done}Sow\n{open}Reap\n")),
                "dig reap",
                "{top}{open}"
            );
        }
    }
}
