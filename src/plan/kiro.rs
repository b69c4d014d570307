//! Kiro's `tasks.md`. A node is a top-level task.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::markdown::{Document, Part, Role, Task};
use super::outline::{Outline, State, Step};
use super::wording::name_for;
use super::{Options, Setting, json};

pub fn fits(document: &Document) -> bool {
    let is_top = |at: &usize| document.items[*at].parent.is_none();
    let top: Vec<&Task> = document.tasks().filter(|it| is_top(&it.0)).map(|it| it.1).collect();
    top.iter().any(|task| task.number().is_some() && task.number() == task.id.as_deref())
        && top.iter().filter(|task| task.number().is_some()).count() * 2 >= top.len()
}

pub fn read(mut document: Document, options: &Options, setting: &Setting) -> Outline {
    let mut outline = document.settle(options.optional, &setting.landed);
    let (heads, group_of) = groups(&document);
    let mut lines = vec![Vec::new(); heads.len()];
    for (at, line) in document.lines.iter().enumerate() {
        line.item.and_then(|item| group_of[item]).into_iter().for_each(|it| lines[it].push(at));
    }
    for (head, lines) in heads.into_iter().zip(&lines) {
        let Part { text, source, tasks, .. } = document.open_part(lines.iter().copied());
        outline.add(Step {
            name: head.id.as_ref().map_or_else(|| name_for(&head.title), |id| format!("task-{id}")),
            state: if source.is_empty() { State::Finished } else { State::Open },
            title: head.subject().into(),
            text,
            source,
            tasks,
            ..Step::default()
        });
    }
    let mut spans = vec![None; outline.steps.len()];
    let waves = waves(&document, &mut outline);
    // What is finished says nothing of when the rest of its task may start.
    for is_open in [true, false] {
        let settled: Vec<bool> = spans.iter().map(Option::is_some).collect();
        for (at, task) in document.tasks().filter(|(_, task)| task.is_open == is_open) {
            let (group, wave) = (group_of[at], task.id.as_ref().and_then(|id| waves.get(id)));
            if let Some((group, &wave)) = group.filter(|it| !settled[*it]).zip(wave) {
                let (first, last) = spans[group].unwrap_or((wave, wave));
                spans[group] = Some((first.min(wave), last.max(wave)));
            }
        }
    }
    outline.order(layers(&spans));
    document.place(lines.concat());
    outline.context = document.context();
    outline
}

/// The task that heads each group, and each item's group. Kiro often leaves `2.1` at the margin,
/// after `2.`.
fn groups(document: &Document) -> (Vec<&Task>, Vec<Option<usize>>) {
    let (mut heads, mut group_of) = (Vec::<&Task>::new(), Vec::<Option<usize>>::new());
    for item in &document.items {
        let group = item.parent.and_then(|parent| group_of[parent]).or_else(|| {
            let task = item.task.as_ref().filter(|it| it.role == Role::Work)?;
            let is_part = task.number().is_some() && task.number() != task.id.as_deref();
            if !is_part || heads.last().is_none_or(|head| head.id.as_deref() != task.number()) {
                heads.push(task);
            }
            Some(heads.len() - 1)
        });
        group_of.push(group);
    }
    (heads, group_of)
}

/// The wave of each task that the last block of `waves` names.
fn waves(document: &Document, outline: &mut Outline) -> BTreeMap<String, usize> {
    let Some(block) = document.code.iter().rfind(|code| code.contains("\"waves\"")) else {
        return BTreeMap::new();
    };
    let Ok(block) = serde_json::from_str::<Value>(block) else {
        outline
            .note("its block of waves is not valid JSON, so the tasks fly in the document's order");
        return BTreeMap::new();
    };
    let mut waves = BTreeMap::new();
    for (at, wave) in json::list(&block, "waves").iter().enumerate() {
        let tasks = wave.as_array().map_or(json::list(wave, "tasks"), Vec::as_slice);
        waves.extend(tasks.iter().map(|id| (json::words(id).trim_end_matches('.').to_owned(), at)));
    }
    let known: BTreeSet<&String> = document.tasks().filter_map(|it| it.1.id.as_ref()).collect();
    let unknown = waves.keys().filter(|id| !known.contains(id));
    outline.note_all("its waves name tasks that are not there", unknown);
    waves
}

/// The order of groups, from the first and last wave of each. Two fly side by side only if both
/// lie in the same one wave. A group in no wave, such as a checkpoint, follows all that is above it.
fn layers(spans: &[Option<(usize, usize)>]) -> Vec<Vec<usize>> {
    let (mut layers, mut latest) = (BTreeMap::<_, Vec<usize>>::new(), None);
    for (at, span) in spans.iter().enumerate() {
        let key = span.map(|(first, last)| (first, last, (first != last).then_some(at)));
        latest = latest.max(key);
        let place = if span.is_some() { (key, None) } else { (latest, Some(at)) };
        layers.entry(place).or_default().push(at);
    }
    layers.into_values().collect()
}
