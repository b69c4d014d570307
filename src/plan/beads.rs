//! The `issues.jsonl` of beads. A node is an open issue that is not an epic.

use std::collections::BTreeMap;

use serde_json::Value;

use super::json;
use super::outline::{Outline, State, Step, paragraphs};
use crate::Timestamp;

/// The types of issue that beads uses for its own bookkeeping. While one is open, it blocks like any other.
const NOT_WORK: [&str; 6] = ["merge-request", "gate", "message", "agent", "role", "rig"];
/// The types that only stand for their children.
const GROUPS: [&str; 3] = ["epic", "milestone", "molecule"];
/// No real epics are nested this deep, and a file may have a loop of them.
const MOST_NESTING: usize = 100;

/// `bd list --json` prints the same issues as one list.
fn lines(values: &[Value]) -> &[Value] {
    match values {
        [Value::Array(issues)] => issues,
        _ => values,
    }
}

pub fn fits(values: &[Value]) -> bool {
    let is_issue = |line: &Value| {
        ["id", "title"].iter().all(|key| json::get(line, key).is_some())
            && ["tasks", "userStories"].iter().all(|key| json::get(line, key).is_none())
    };
    lines(values).iter().any(is_issue)
}

/// Where an issue is in the outline. An epic is two junctions, with its children between them.
/// Just before `start` is a junction for all that blocks the issue, since that blocks its children too.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    end: usize,
}

pub fn read(values: &[Value], now: Timestamp) -> Outline {
    let mut outline = Outline::default();
    let issues = issues(lines(values), &mut outline);
    let (mut places, mut skipped) = (BTreeMap::new(), BTreeMap::<String, Vec<&str>>::new());
    for (id, issue) in &issues {
        let (kind, status) = (json::keyword(issue, "issue_type"), json::keyword(issue, "status"));
        let flag = ["pinned", "is_template", "ephemeral"]
            .into_iter()
            .find(|it| json::keyword(issue, it) == "true");
        let is_put_off =
            json::text(issue, "defer_until").parse().is_ok_and(|until: Timestamp| until > now);
        let is_group = GROUPS.contains(&kind.as_str());
        let (state, why) = match (status.as_str(), flag) {
            ("closed" | "tombstone", _) => (State::Finished, None),
            // What is pinned stays open for ever, and so blocks nothing.
            ("pinned", _) => (State::Finished, Some(status.clone())),
            (_, Some(flag)) => (State::Deferred, Some(flag.replace("is_", "a "))),
            ("deferred" | "hooked" | "blocked", _) => (State::Deferred, Some(status.clone())),
            _ if is_put_off => (State::Deferred, Some("deferred until later".into())),
            _ if is_group => (State::Junction, Some(format!("of the type {kind}"))),
            _ if NOT_WORK.contains(&kind.as_str()) => {
                (State::Deferred, Some(format!("of the type {kind}")))
            }
            _ => (State::Open, None),
        };
        outline.done += usize::from(status == "closed");
        why.into_iter().for_each(|why| skipped.entry(why).or_default().push(id));
        let blockers = if state == State::Deferred { state } else { State::Junction };
        let waits_for = vec![outline.add(Step { state: blockers, ..Step::default() })];
        let start = outline.add(match state {
            State::Open => Step { waits_for, ..step(id, issue) },
            _ => Step { state, waits_for, ..Step::default() },
        });
        let end = match is_group {
            true => outline.add(Step { state, waits_for: vec![start], ..Step::default() }),
            false => start,
        };
        places.insert(id.as_str(), Place { start, end });
    }
    skipped.into_iter().for_each(|(why, ids)| outline.note_all(&format!("left out as {why}"), ids));
    link(&issues, &places, &mut outline);
    outline
}

/// The issues with their ids, the most urgent first.
fn issues<'a>(lines: &'a [Value], outline: &mut Outline) -> Vec<(String, &'a Value)> {
    let (mut latest, mut repeated, mut others) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (line, number) in lines.iter().zip(1..) {
        let (id, kind) = (json::text(line, "id"), line.get("_type").map(json::words));
        if id.is_empty() || kind.is_some_and(|kind| kind != "issue") {
            others.push(format!("record {number}"));
        } else if latest.insert(id.clone(), (json::rank(line), number, line)).is_some() {
            repeated.push(id);
        }
    }
    outline.note_all("left out, because they are not issues", others);
    outline.note_all("given more than once, so the last line counts", repeated);
    let mut issues = Vec::from_iter(latest);
    issues.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    issues.into_iter().map(|(id, (.., issue))| (id, issue)).collect()
}

fn step(id: &str, issue: &Value) -> Step {
    let comments = json::list(issue, "comments").iter().map(|it| json::text(it, "text"));
    Step {
        name: id.into(),
        state: State::Open,
        title: json::text(issue, "title"),
        text: paragraphs([
            json::text(issue, "description"),
            json::titled("Design", &json::text(issue, "design")),
            json::titled("Notes", &json::text(issue, "notes")),
            json::titled("Comments", &paragraphs(comments)),
        ]),
        done_condition: json::text(issue, "acceptance_criteria"),
        source: vec![id.into()],
        ..Step::default()
    }
    .known_as(id)
}

fn link(issues: &[(String, &Value)], places: &BTreeMap<&str, Place>, outline: &mut Outline) {
    let (mut epic_of, mut blocks, mut dangling) = (BTreeMap::new(), Vec::new(), Vec::new());
    let (mut children, mut gathers, mut conditional) =
        (BTreeMap::<String, Vec<usize>>::new(), Vec::new(), Vec::new());
    for (own, issue) in issues {
        for link in json::list(issue, "dependencies") {
            let id = Some(json::text(link, "issue_id")).filter(|id| !id.is_empty());
            let other =
                link.as_str().map_or_else(|| json::text(link, "depends_on_id"), String::from);
            let (id, kind) = (id.unwrap_or(own.clone()), json::keyword(link, "type"));
            let ends = places.get_key_value(id.as_str()).zip(places.get_key_value(other.as_str()));
            match (kind.as_str(), ends) {
                ("parent-child", Some(((id, child), (other, epic)))) if epic.start != epic.end => {
                    outline.steps[child.start].waits_for.push(epic.start);
                    outline.steps[epic.end].waits_for.push(child.end);
                    epic_of.insert(*id, *other);
                    children.entry(other.to_string()).or_default().push(child.end);
                }
                ("parent-child", Some(((_, child), (_, parent)))) => {
                    outline.steps[child.start].waits_for.push(parent.start - 1);
                    children.entry(other.clone()).or_default().push(child.end);
                }
                ("blocks" | "", Some(((id, _), (other, _)))) => blocks.push((*id, *other)),
                ("waits-for", Some(((_, place), _))) => gathers.push((place.start, other.clone())),
                // Such an issue is to run only if the other fails, and a leg that fails holds back
                // what waits for it.
                ("conditional-blocks", Some(((id, place), (_, first))))
                    if outline.steps[first.start].state != State::Finished
                        && outline.steps[place.start].state == State::Open =>
                {
                    outline.steps[place.start].state = State::Deferred;
                    conditional.push(format!("{id} on {other}"));
                }
                ("blocks" | "", None) => dangling.push(format!("{id} on {other}")),
                _ => {}
            }
        }
    }
    for (waiter, spawner) in gathers {
        let others = children.get(&spawner).into_iter().flatten().filter(|it| **it != waiter);
        outline.steps[waiter].waits_for.extend(others);
    }
    let is_within = |id: &str, epic: &str| {
        let above = std::iter::successors(epic_of.get(id), |epic| epic_of.get(*epic));
        above.take(MOST_NESTING).any(|above| *above == epic)
    };
    let mut circular = Vec::new();
    for (id, other) in blocks {
        match is_within(id, other) || is_within(other, id) {
            true => circular.push(format!("{id} on {other}")),
            false => outline.steps[places[id].start - 1].waits_for.push(places[other].end),
        }
    }
    outline.note_all("left out, because they run only if another fails", conditional);
    outline.note_all("dependencies on issues that are not there", dangling);
    outline
        .note_all("dependencies between an epic and its own child, which order nothing", circular);
}
