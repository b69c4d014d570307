//! The marks by which a plan says that a task is done: a checkbox, Task Master's `status`, or
//! Ralph's `passes`. Setting one changes no other byte of the file.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::json::is_default;
use super::parse::same_key;
use super::{limits, text};

/// How a task is found again in a plan that has been edited since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskKey {
    /// The task's first line or, in JSON, its id.
    pub title: String,
    /// The headings above the task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub under: String,
    /// Whether the plan has another task of this title, so that only `under` tells the two apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeats: bool,
}

#[derive(Debug)]
pub struct Mark {
    pub key: TaskKey,
    /// Counted from 0. A JSON plan's marks have none.
    pub line: Option<usize>,
    pub is_done: bool,
    bytes: Range<usize>,
    /// What stands there for an open task, and for a done one.
    spellings: [&'static str; 2],
}

/// A line that opens with a checkbox, however that is spelled.
pub struct Checkbox<'a> {
    pub indent: &'a str,
    pub is_heading: bool,
    pub is_done: bool,
    /// All that follows the box.
    pub rest: &'a str,
    bytes: Range<usize>,
    spellings: [&'static str; 2],
}

impl TaskKey {
    pub fn of(title: &str) -> Self {
        Self { title: text::clip(&text::one_line(title), 300).into(), ..Self::default() }
    }

    pub fn matches(&self, other: &Self) -> bool {
        self.title == other.title && (self.under == other.under || !self.repeats && !other.repeats)
    }
}

impl<'a> Checkbox<'a> {
    pub fn in_line(line: &'a str) -> Option<Self> {
        let body = line.trim_start_matches(|c: char| c.is_whitespace() || "\u{feff}>".contains(c));
        let after_number = body.trim_start_matches(|c: char| c.is_ascii_digit());
        let after_bullet = (body.strip_prefix(['-', '*', '+']))
            .or(after_number.strip_prefix(['.', ')']).filter(|_| after_number != body))
            .unwrap_or(body.trim_start_matches('#'));
        let (boxed, has_bullet) = (after_bullet.trim_start(), after_bullet != body);
        let offset = |tail: &str| line.len() - tail.len();
        let (is_done, bytes, spellings, rest) = match boxed.strip_prefix(['☐', '☑', '☒']) {
            Some(rest) => (!boxed.starts_with('☐'), offset(boxed)..offset(rest), ["☐", "☑"], rest),
            None => {
                let inside = boxed.trim_start_matches('\\').strip_prefix('[')?;
                let (mark, rest) = inside.split_once(']')?;
                let mark = mark.trim_end_matches('\\');
                let is_done = match mark.trim() {
                    "" => false,
                    "-" | "~" | "/" | ">" | "!" | "?" if has_bullet => false,
                    "x" | "X" | "✓" | "✔" | "✅" => true,
                    _ => return None,
                };
                // `[x](url)` is a link, and `[] = …` is code.
                if rest.starts_with('(')
                    || !has_bullet && (mark.is_empty() || !rest.starts_with(' '))
                {
                    return None;
                }
                (is_done, offset(inside)..offset(inside) + mark.len(), [" ", "x"], rest)
            }
        };
        let (indent, is_heading) = (&line[..offset(body)], body.starts_with('#'));
        Some(Self { indent, is_heading, is_done, rest, bytes, spellings })
    }
}

/// Whether `plan` is meant as JSON. Markdown may open with a bracket too.
pub fn is_json(plan: &str) -> bool {
    let plan = text::without_bom(plan).trim_start();
    plan.strip_prefix('[').unwrap_or(plan).trim_start().starts_with('{')
}

pub fn marks(plan: &str) -> Vec<Mark> {
    let mut marks = Vec::new();
    if !is_json(plan) {
        marks = checkboxes(plan);
    } else if let Ok(file) = serde_json::from_str(text::without_bom(plan)) {
        add_json_marks(plan, file, &mut Vec::new(), &mut marks);
    }
    let mut titles = BTreeMap::<String, usize>::new();
    let mut places = BTreeMap::<(String, String), usize>::new();
    marks.iter().for_each(|it| *titles.entry(it.key.title.clone()).or_default() += 1);
    for Mark { key, .. } in &mut marks {
        key.repeats = titles[&key.title] > 1;
        let earlier = places.entry((key.title.clone(), key.under.clone())).or_default();
        *earlier += 1;
        key.under.extend((*earlier > 1).then(|| format!(" ({earlier})")));
    }
    marks
}

/// `plan`, with each of these tasks marked as done or as open. Of two for one task, the later counts.
pub fn set(plan: &str, wanted: &[(TaskKey, bool)]) -> String {
    let mut by_title = BTreeMap::<&str, Vec<&(TaskKey, bool)>>::new();
    wanted.iter().for_each(|it| by_title.entry(&it.0.title).or_default().push(it));
    let (mut marks, mut result, mut copied) = (marks(plan), String::new(), 0);
    marks.sort_by_key(|mark| mark.bytes.start);
    for mark in marks {
        let wishes = by_title.get(mark.key.title.as_str()).into_iter().flatten();
        let wish = wishes.rev().find(|(key, _)| key.matches(&mark.key));
        if wish.is_some_and(|(_, is_done)| *is_done != mark.is_done) {
            result.extend([
                &plan[copied..mark.bytes.start],
                mark.spellings[usize::from(!mark.is_done)],
            ]);
            copied = mark.bytes.end;
        }
    }
    result + &plan[copied..]
}

/// The tasks that `after` has ticked or reopened since `before`, each with whether it is done now.
pub fn changed(before: &str, after: &str) -> Vec<(TaskKey, bool)> {
    let place = |mark: &Mark| (mark.key.title.clone(), mark.key.under.clone());
    let before = BTreeMap::from_iter(marks(before).iter().map(|it| (place(it), it.is_done)));
    let has_changed =
        |mark: &Mark| before.get(&place(mark)).is_some_and(|was| *was != mark.is_done);
    marks(after).into_iter().filter(has_changed).map(|it| (it.key, it.is_done)).collect()
}

fn checkboxes(plan: &str) -> Vec<Mark> {
    let (mut marks, mut start) = (Vec::new(), 0);
    let mut headings = Vec::<(usize, String)>::new();
    for (number, line) in plan.split_inclusive('\n').enumerate() {
        let checkbox = Checkbox::in_line(line);
        let bare = text::without_bom(line);
        let words = bare.trim_start_matches('#');
        let level = bare.len() - words.len();
        if level > 0 {
            headings.retain(|(above, _)| *above < level);
        }
        if let Some(Checkbox { is_done, rest, bytes, spellings, .. }) = &checkbox {
            let under = Vec::from_iter(headings.iter().map(|it| it.1.as_str())).join(" > ");
            let (key, bytes) =
                (TaskKey { under, ..TaskKey::of(rest) }, start + bytes.start..start + bytes.end);
            marks.push(Mark {
                key,
                line: Some(number),
                is_done: *is_done,
                bytes,
                spellings: *spellings,
            });
        }
        // The plan's title tells no two tasks apart.
        if (2..=6).contains(&level) {
            let words = checkbox.map_or(words, |it| it.rest);
            headings.push((level, text::first(&text::one_line(words), 60).into()));
        }
        start += line.len();
    }
    marks
}

/// A task's title is the tag that it is under, if any, and the ids down to its own: `master/3/2`.
fn add_json_marks(plan: &str, value: &RawValue, path: &mut Vec<String>, marks: &mut Vec<Mark>) {
    let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(value.get()) else {
        return;
    };
    let get = |key: &str| members.iter().find(|it| same_key(key, it.0)).map(|it| *it.1);
    let depth = path.len();
    if let Some(id) = get("id") {
        path.push(id.get().trim_matches('"').trim().into());
        let mark = (get("passes").map(|it| (it, ["false", "true"])))
            .or(get("status").map(|it| (it, ["\"pending\"", "\"done\""])));
        marks.extend(mark.map(|(mark, spellings)| {
            let start = mark.get().as_ptr().addr() - plan.as_ptr().addr();
            let (key, is_done) = (TaskKey::of(&path.join("/")), mark.get() == spellings[1]);
            Mark { key, line: None, is_done, bytes: start..start + mark.get().len(), spellings }
        }));
    }
    let lists = ["tasks", "subtasks", "userStories"].into_iter().filter_map(get);
    let lists = lists.filter_map(|list| serde_json::from_str::<Vec<&RawValue>>(list.get()).ok());
    for task in lists.flatten().filter(|_| depth < limits::JSON_DEPTH) {
        add_json_marks(plan, task, path, marks);
    }
    for (tag, tasks) in members.iter().filter(|_| path.is_empty()).collect::<Vec<_>>() {
        add_json_marks(plan, tasks, &mut vec![tag.clone()], marks);
    }
    path.truncate(depth);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tick(plan: &str, is_wanted: impl Fn(&TaskKey) -> bool) -> String {
        let keys = marks(plan).into_iter().map(|it| it.key).filter(is_wanted);
        set(plan, &Vec::from_iter(keys.map(|key| (key, true))))
    }

    #[test]
    fn every_spelling_of_a_box_is_ticked_and_no_other_byte_changes() {
        let plan = "\u{feff}- [ ] a\r\n* \\[ \\] b\r\n☐ c\r\n### [ ] d\r\n-[] e\r\n\t1. [-] f\r\n- [x](link)\r\n[] = g";
        let done = "\u{feff}- [x] a\r\n* \\[x\\] b\r\n☑ c\r\n### [x] d\r\n-[x] e\r\n\t1. [x] f\r\n- [x](link)\r\n[] = g";
        assert_eq!(tick(plan, |_| true), done);
        assert_eq!(changed(plan, done).len(), 6);
    }

    #[test]
    fn a_task_is_found_after_it_has_moved_and_a_namesake_is_left_alone() {
        let plan = "## A\n- [ ] Dig\n- [ ] Test\n## B\n- [ ] Test\n";
        let wanted =
            marks(plan).into_iter().filter(|it| it.line != Some(2)).map(|it| (it.key, true));
        let moved = "## B\n- [ ] Test\n- [ ] Dig\n## A\n- [ ] Test\n";
        assert_eq!(
            set(moved, &Vec::from_iter(wanted)),
            "## B\n- [x] Test\n- [x] Dig\n## A\n- [ ] Test\n"
        );
    }

    #[test]
    fn json_plans_are_ticked_in_place() {
        let tasks = r#"{"tasks": [{"status" : "pending", "id": 1, "subtasks": [{"id": 1, "status": "pending"}]}]}"#;
        let plan = format!(r#"{{"web": {tasks},  "master": {tasks}}}"#);
        let done = tasks.replace("pending", "done");
        assert_eq!(
            tick(&plan, |key| key.title.starts_with("web/1")),
            format!(r#"{{"web": {done},  "master": {tasks}}}"#)
        );
        let ralph = "\u{feff}{\"userStories\": [{\"id\": \"US-1\", \"passes\":false}]}";
        assert_eq!(tick(ralph, |key| key.title == "US-1"), ralph.replace("false", "true"));
    }
}
