//! The `issues.jsonl` of beads. A node is an open issue that is not an epic.

use std::collections::BTreeMap;

use serde_json::Value;

use super::json;
use super::outline::{Outline, State, Step, paragraphs};

/// The types of issue that beads uses for its own bookkeeping.
const NOT_WORK: [&str; 7] =
    ["merge-request", "gate", "molecule", "message", "agent", "role", "rig"];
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
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    end: usize,
}

pub fn read(values: &[Value]) -> Outline {
    let mut outline = Outline::default();
    let issues = issues(lines(values), &mut outline);
    let (mut places, mut skipped) = (BTreeMap::new(), BTreeMap::<String, Vec<&str>>::new());
    for (id, issue) in &issues {
        let (kind, status) = (json::keyword(issue, "issue_type"), json::keyword(issue, "status"));
        let state = match status.as_str() {
            "closed" | "tombstone" => State::Finished,
            _ if kind == "epic" || NOT_WORK.contains(&kind.as_str()) => State::Junction,
            "deferred" => State::Deferred,
            _ => State::Open,
        };
        if let State::Junction | State::Deferred = state {
            let why = if state == State::Junction { format!("of the type {kind}") } else { status };
            skipped.entry(why).or_default().push(id);
        }
        let start = outline.add(match state {
            State::Open => step(id, issue),
            _ => Step { state, ..Step::default() },
        });
        let end = match kind.as_str() {
            "epic" => outline.add(Step { state, waits_for: vec![start], ..Step::default() }),
            _ => start,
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
        waits_for: Vec::new(),
    }
}

fn link(issues: &[(String, &Value)], places: &BTreeMap<&str, Place>, outline: &mut Outline) {
    let (mut epic_of, mut blocks, mut dangling) = (BTreeMap::new(), Vec::new(), Vec::new());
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
                }
                ("blocks" | "", Some(((id, _), (other, _)))) => blocks.push((*id, *other)),
                ("blocks" | "", None) => dangling.push(format!("{id} on {other}")),
                _ => {}
            }
        }
    }
    let is_within = |id: &str, epic: &str| {
        let above = std::iter::successors(epic_of.get(id), |epic| epic_of.get(*epic));
        above.take(MOST_NESTING).any(|above| *above == epic)
    };
    let mut circular = Vec::new();
    for (id, other) in blocks {
        match is_within(id, other) || is_within(other, id) {
            true => circular.push(format!("{id} on {other}")),
            false => outline.steps[places[id].start].waits_for.push(places[other].end),
        }
    }
    outline.note_all("dependencies on issues that are not there", dangling);
    outline
        .note_all("dependencies between an epic and its own child, which order nothing", circular);
}
