//! Task Master's `tasks.json`. A node is a top-level task, with its open subtasks.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use super::outline::{Outline, State, Step, paragraphs};
use super::{Options, Setting, json};
use crate::base::text;
use crate::base::ticks::TaskKey;
use crate::{Error, Result};

/// The keys that tell a leg nothing, or that are read for themselves.
const KNOWN: &[&str] = &[
    "id",
    "title",
    "testStrategy",
    "status",
    "priority",
    "dependencies",
    "subtasks",
    "parentId",
    "parentTaskId",
    "createdAt",
    "updatedAt",
    "complexity",
    "recommendedSubtasks",
    "expansionPrompt",
];

fn has_tasks(value: &Value) -> bool {
    json::get(value, "tasks").is_some_and(Value::is_array)
}

fn tags(file: &Value) -> BTreeMap<&str, &Value> {
    let members = file.as_object().into_iter().flatten();
    let tags = members.map(|(name, tag)| (name.as_str(), tag)).chain([("master", file)]);
    tags.filter(|(_, tag)| has_tasks(tag)).collect()
}

pub fn fits(values: &[Value]) -> bool {
    matches!(values, [file] if !tags(file).is_empty())
}

pub fn read(file: &Value, options: &Options, setting: &Setting) -> Result<Outline> {
    let mut reader = Reader::default();
    let tag = reader.choose_tag(file, options, setting)?;
    let mut members = file.as_object().into_iter().flatten();
    reader.tag =
        members.find(|it| std::ptr::eq(it.1, tag)).map(|it| it.0.clone()).unwrap_or_default();
    let about = json::get(tag, "metadata").map(|it| json::text(it, "description"));
    // Task Master writes these two for a tag that was given no description.
    let is_own = |it: &String| !it.starts_with("Tasks for ") && !it.starts_with("Tag created on");
    reader.outline.thesis = about.filter(is_own).unwrap_or_default();
    let mut families = Vec::new();
    for task in json::list(tag, "tasks") {
        let at = reader.add(task, None, families.len());
        for (place, subtask) in json::list(task, "subtasks").iter().enumerate() {
            reader.add(subtask, Some(at), place);
        }
        families.push(at..reader.entries.len());
    }
    (0..reader.entries.len()).for_each(|at| reader.link(at));
    reader.outline.hold_back();
    families.into_iter().for_each(|family| reader.fold(family));
    let Reader { mut outline, remarks, .. } = reader;
    remarks.into_iter().for_each(|(what, ids)| outline.note_all(what, ids));
    Ok(outline)
}

/// Each task and subtask is a step at first, at the same position as its entry.
#[derive(Default)]
struct Reader<'a> {
    outline: Outline,
    /// Blank in a file that has no tags.
    tag: String,
    entries: Vec<Entry<'a>>,
    positions: BTreeMap<String, usize>,
    remarks: BTreeMap<&'static str, Vec<String>>,
}

struct Entry<'a> {
    id: String,
    /// The key by which the task's `status` is found, to be ticked.
    key: String,
    value: &'a Value,
    parent: Option<usize>,
}

impl<'a> Reader<'a> {
    fn remark(&mut self, what: &'static str, id: impl ToString) {
        self.remarks.entry(what).or_default().push(id.to_string());
    }

    fn choose_tag(
        &mut self,
        file: &'a Value,
        options: &Options,
        at: &Setting,
    ) -> Result<&'a Value> {
        let tags = tags(file);
        let hint = format!("give --tag one of {}", text::quoted_list(tags.keys()));
        if let Some(name) = options.tag.as_deref() {
            let missing = || Error::input(format!("it has no tag {name:?}")).hint(hint);
            return tags.get(name).copied().ok_or_else(missing);
        }
        let only = tags.keys().next().copied().filter(|_| tags.len() == 1);
        let choices = [at.current_tag.as_deref(), Some("master"), only];
        let Some(name) = choices.into_iter().flatten().find(|name| tags.contains_key(name)) else {
            return Err(Error::input("it has several tags, and none is current").hint(hint));
        };
        if let Some(current) = at.current_tag.as_ref().filter(|current| *current != name) {
            self.outline.note(format!("state.json names the tag {current:?}, which is not here"));
        }
        if only.is_none() {
            self.outline.note(format!("took the tag {name:?}; for another, {hint}"));
        }
        Ok(tags[name])
    }

    fn add(&mut self, value: &'a Value, parent: Option<usize>, place: usize) -> usize {
        let own = json::text(value, "id");
        let number = if own.is_empty() { (place + 1).to_string() } else { own.clone() };
        let mut id = self.in_full(&number, parent);
        if own.is_empty() {
            self.remark("numbered by their place, because they have no id", &id);
        }
        let at = self.entries.len();
        if self.positions.contains_key(&id) {
            self.remark("ids that are used again, and that mean their first task", &id);
            id = format!("{id} (entry {})", at + 1);
        }
        self.positions.insert(id.clone(), at);
        let state = match json::keyword(value, "status").as_str() {
            "pending" | "in-progress" | "blocked" => State::Open,
            "done" | "completed" | "complete" => {
                self.outline.done += 1;
                State::Finished
            }
            "review" => {
                self.remark("left out, because they are in review", &id);
                State::Finished
            }
            "cancelled" | "canceled" => {
                self.remark("left out as cancelled", &id);
                State::Finished
            }
            "deferred" => {
                self.remark("left out as deferred", &id);
                State::Deferred
            }
            _ if self.is_finished(parent) => State::Finished,
            _ => {
                self.remark("taken as open, because their status is missing or unknown", &id);
                State::Open
            }
        };
        // Task Master leaves the subtasks as they were when a task is closed.
        if state == State::Open && self.is_finished(parent) {
            self.remark("left out, because their task is done or cancelled", &id);
        }
        let step = Step {
            name: format!("task-{id}"),
            state: if self.is_finished(parent) { State::Finished } else { state },
            title: value.as_str().map_or_else(|| json::text(value, "title"), String::from),
            source: vec![id.clone()],
            ..Step::default()
        };
        let above = parent.map_or(&self.tag, |parent| &self.entries[parent].key);
        let key = if above.is_empty() { own } else { format!("{above}/{own}") };
        self.entries.push(Entry { id, key, value, parent });
        self.outline.add(step)
    }

    fn is_finished(&self, at: Option<usize>) -> bool {
        at.is_some_and(|at| self.outline.steps[at].state == State::Finished)
    }

    /// In a subtask, an id with no dot is a sibling's.
    fn in_full(&self, id: &str, parent: Option<usize>) -> String {
        match parent.filter(|_| !id.contains('.')) {
            Some(parent) => format!("{}.{id}", self.entries[parent].id),
            None => id.into(),
        }
    }

    fn link(&mut self, at: usize) {
        let Entry { value, parent, .. } = self.entries[at];
        self.outline.steps[at].waits_for.extend(parent);
        for wanted in json::list(value, "dependencies") {
            let wanted = self.in_full(&json::words(wanted), parent);
            match self.positions.get(&wanted) {
                Some(before) => self.outline.steps[at].waits_for.push(*before),
                None if self.is_finished(Some(at)) => {}
                None => {
                    let link = format!("{} on {wanted}", self.entries[at].id);
                    self.remark("dependencies on tasks that are not there", link);
                }
            }
        }
    }

    /// Takes a task's open subtasks into it. They stay as junctions, so that to wait for one is to
    /// wait for the task.
    fn fold(&mut self, family: Range<usize>) {
        let at = family.start;
        let text_of =
            |at: usize| json::all_text(self.entries[at].value, &["description", "details"], KNOWN);
        let strategy = |at: usize| json::text(self.entries[at].value, "testStrategy");
        let steps = &mut self.outline.steps;
        let (mut texts, mut source) = (Vec::new(), Vec::new());
        let mut waits_for = std::mem::take(&mut steps[at].waits_for);
        for part in family.clone().skip(1) {
            let mut waits = std::mem::take(&mut steps[part].waits_for);
            if steps[part].state != State::Open {
                continue;
            }
            waits.retain(|before| *before != at);
            let after: Vec<&str> = waits.iter().map(|it| self.entries[*it].id.as_str()).collect();
            let id = &self.entries[part].id;
            texts.push(paragraphs([
                format!("Subtask {id}: {}", steps[part].title),
                if after.is_empty() {
                    String::new()
                } else {
                    format!("After {}.", after.join(", "))
                },
                text_of(part),
                json::titled("To test it", &strategy(part)),
            ]));
            source.push(id.clone());
            steps[at].also_ticks.push(TaskKey::of(&self.entries[part].key));
            waits_for.extend(waits);
            (steps[part].state, steps[part].waits_for) = (State::Junction, vec![at]);
        }
        waits_for.retain(|before| !(at + 1..family.end).contains(before));
        let task = &mut steps[at];
        task.waits_for = waits_for;
        if task.state == State::Open {
            task.text = paragraphs([text_of(at)].into_iter().chain(texts));
            task.done_condition = strategy(at);
            task.source.extend(source);
            *task = std::mem::take(task).known_as(&self.entries[at].key);
        }
    }
}
