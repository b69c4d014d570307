//! A Markdown plan as headings, items and tasks.

mod parse;

use std::collections::BTreeMap;
use std::ops::Range;

use super::Landed;
use super::outline::Outline;
use super::wording::{self, Purpose};
use crate::base::text;
use crate::base::ticks::TaskKey;
use crate::flight::graph;

/// Deeper items are indented no further.
const MOST_DEPTH: usize = 16;

#[derive(Default)]
pub struct Document {
    pub lines: Vec<Line>,
    pub items: Vec<Item>,
    pub headings: Vec<Heading>,
    /// What each code block holds.
    pub code: Vec<String>,
    front_matter: Range<usize>,
    /// The lines that would be open tasks, were they not code or a comment.
    hidden: Vec<usize>,
    /// How the checkbox on each line is found again.
    keys: BTreeMap<usize, TaskKey>,
    /// How many tasks have had each name.
    sources: BTreeMap<String, usize>,
}

#[derive(Default)]
pub struct Line {
    /// Without the indent that comes from its item.
    pub text: String,
    /// The innermost item that it is in.
    pub item: Option<usize>,
    pub purpose: Purpose,
    /// Whether the line belongs to a leg, flown or finished. All other lines are the context.
    pub is_placed: bool,
    is_code: bool,
}

pub struct Heading {
    pub level: usize,
    pub line: usize,
    pub text: String,
    /// `None` if it has no checkbox.
    pub is_done: Option<bool>,
}

pub struct Item {
    pub parent: Option<usize>,
    depth: usize,
    pub line: usize,
    /// Only an item with a checkbox has one.
    pub task: Option<Task>,
    /// Whether the item's lines stay out of the graph.
    pub is_left_out: bool,
}

pub struct Task {
    pub id: Option<String>,
    pub title: String,
    pub is_open: bool,
    is_optional: bool,
    pub role: Role,
    /// The task's name in a node's `source`, which no other task has.
    pub source: String,
    /// The task's own lines, without those of the tasks below it.
    text: String,
}

/// What a checkbox stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Work,
    Criterion,
    /// The item only lists a step that is described under a heading of its own.
    Index,
    NotNow,
}

/// A stretch of the plan's lines, without those that are left out.
#[derive(Default)]
pub struct Part {
    pub text: String,
    /// The open tasks among them, by name and in full.
    pub source: Vec<String>,
    pub tasks: Vec<graph::Task>,
    /// The other open boxes, which are ticked along with those.
    pub ticks: Vec<TaskKey>,
}

impl Document {
    /// Each task, with its position among the items.
    pub fn tasks(&self) -> impl Iterator<Item = (usize, &Task)> {
        self.items.iter().enumerate().filter_map(|(at, item)| Some((at, item.task.as_ref()?)))
    }

    /// The task that begins on `line`.
    pub fn task_at(&self, line: usize) -> Option<&Task> {
        self.item_at(line)?.task.as_ref()
    }

    /// Whether an item that is in no other begins on `line`.
    pub fn is_at_margin(&self, line: usize) -> bool {
        self.item_at(line).is_some_and(|item| item.parent.is_none())
    }

    fn item_at(&self, line: usize) -> Option<&Item> {
        Some(&self.items[self.lines[line].item?]).filter(|item| item.line == line)
    }

    pub fn key_at(&self, line: usize) -> Option<&TaskKey> {
        self.keys.get(&line)
    }

    /// The first heading, if it is the only one of the first level.
    pub fn title(&self) -> Option<&Heading> {
        let (first, rest) = self.headings.split_first()?;
        (first.level == 1 && rest.iter().all(|heading| heading.level > 1)).then_some(first)
    }

    pub fn front_matter(&self, key: &str) -> Option<String> {
        let lines = self.lines[self.front_matter.clone()].iter().map(|line| line.text.as_str());
        let line = lines.into_iter().find(|line| line.split(':').next() == Some(key))?;
        let value = yaml_rust2::YamlLoader::load_from_str(line).ok()?.pop()?[key].clone();
        value.as_i64().map(|it| it.to_string()).or(value.into_string())
    }

    /// What a file of one task says of that task's progress.
    pub fn status(&self) -> Option<String> {
        let is_label =
            |line: &&Line| wording::words(&line.text).first().is_some_and(|it| it == "status");
        let mut lines = self
            .lines
            .iter()
            .filter(|line| !line.text.is_empty())
            .skip_while(|line| !is_label(line));
        let label = lines.next()?;
        Some(if wording::words(&label.text).len() > 1 { label } else { lines.next()? }.text.clone())
    }

    /// Settles which items are flown, and begins an outline with what there is to say of that.
    pub fn settle(&mut self, with_optional: bool, landed: &Landed) -> Outline {
        let title =
            self.title().map(|title| text::one_line(&title.text)).or(self.front_matter("title"));
        let mut outline = Outline { thesis: title.unwrap_or_default(), ..Outline::default() };
        self.gather_texts();
        let (mut repeated, mut optional, mut not_now) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_optional = vec![false; self.items.len()];
        for at in 0..self.items.len() {
            let Item { parent, line, .. } = self.items[at];
            is_optional[at] = parent.is_some_and(|parent| is_optional[parent]);
            let Some(mut task) = self.items[at].task.take() else { continue };
            task.source = self.unique_source(task.id.as_deref().unwrap_or(task.subject()));
            let is_repeat = task.is_open && task.id.as_ref().is_some_and(|id| *id != task.source);
            repeated.extend(is_repeat.then(|| task.source.clone()));
            is_optional[at] |= task.is_optional && !with_optional;
            outline.done += usize::from(!task.is_open && task.role == Role::Work);
            let flight = self
                .in_full(line, &task)
                .filter(|_| task.role == Role::Work)
                .and_then(|it| landed.flight_of(&it));
            let reasons = match flight {
                _ if !task.is_open => None,
                _ if task.role == Role::NotNow => Some(&mut not_now),
                Some(flight) => Some(outline.landed.entry(flight.clone()).or_default()),
                None => is_optional[at].then_some(&mut optional),
            };
            if let Some(reasons) = reasons {
                reasons.push(task.source.clone());
                task.is_open = false;
            }
            self.items[at].task = Some(task);
        }
        let (mut has_open, mut ticked) = (vec![false; self.items.len()], Vec::new());
        for (at, item) in self.items.iter().enumerate().rev() {
            let task = item.task.as_ref();
            ticked
                .extend(task.filter(|it| has_open[at] && !it.is_open).map(|it| it.source.clone()));
            has_open[at] |= task.is_some_and(|task| task.is_open);
            item.parent.into_iter().for_each(|parent| has_open[parent] |= has_open[at]);
        }
        for (at, has_open) in has_open.into_iter().enumerate() {
            let Item { parent, task, .. } = &self.items[at];
            let is_over = task.is_some() || parent.is_some_and(|it| self.items[it].is_left_out);
            self.items[at].is_left_out = is_over && !has_open;
        }
        let is_put_off = |it: &&Heading| {
            self.lines[it.line].purpose == Purpose::NotNow
                && wording::Label::split(&it.text).0.is_some_and(|it| it.is_step())
        };
        not_now.extend(self.headings.iter().filter(is_put_off).map(|it| it.text.clone()));
        outline
            .note_all("left out, because their heading puts them off or rules them out", not_now);
        outline.note_all("left out as optional, unless you add --optional", optional);
        outline.note_all("ticked, but flown for the open tasks below them", ticked.iter().rev());
        outline.note_all("ids that are used again", repeated);
        outline.note_all(
            "lines with a checkbox in code or in a comment, which are no tasks",
            &self.hidden,
        );
        outline
    }

    fn gather_texts(&mut self) {
        let mut owners = Vec::<Option<usize>>::new();
        for (at, item) in self.items.iter().enumerate() {
            owners.push(item.task.as_ref().map(|_| at).or_else(|| owners[item.parent?]));
        }
        for line in &self.lines {
            if let Some(task) =
                line.item.and_then(|it| owners[it]).and_then(|it| self.items[it].task.as_mut())
            {
                task.text.extend([line.text.as_str(), "\n"]);
            }
        }
    }

    fn in_full(&self, line: usize, task: &Task) -> Option<graph::Task> {
        Some(graph::Task::new(self.key_at(line)?.clone(), &task.text))
    }

    /// A name for a task, from its id or its title.
    pub fn unique_source(&mut self, name: &str) -> String {
        let name = Some(text::clip_at_word(&text::one_line(name), 60).into_owned())
            .filter(|it| !it.is_empty());
        let mut source = name.unwrap_or("untitled".into());
        loop {
            let uses = self.sources.entry(source.clone()).or_default();
            *uses += 1;
            match *uses {
                1 => return source,
                number => source += &format!(" ({number})"),
            }
        }
    }

    pub fn place(&mut self, lines: impl IntoIterator<Item = usize>) {
        lines.into_iter().for_each(|line| self.lines[line].is_placed = true);
    }

    /// The lines that are in no leg, without the title, and without the headings that have nothing left.
    pub fn context(&self) -> String {
        let levels = BTreeMap::from_iter(self.headings.iter().map(|it| (it.line, it.level)));
        // The level of the heading that comes next, if no text comes before it.
        let (mut kept, mut next_heading) = (Vec::new(), Some(0));
        for (at, line) in self.lines.iter().enumerate().rev().filter(|it| !it.1.is_placed) {
            let is_blank = line.text.is_empty()
                || line.text == "---"
                || line.item.is_some_and(|it| self.items[it].is_left_out);
            match levels.get(&at) {
                _ if self.title().is_some_and(|title| title.line == at) => continue,
                Some(level) if next_heading.is_some_and(|next| next <= *level) => continue,
                Some(level) => next_heading = Some(*level),
                None if is_blank && !line.text.is_empty() && !line.is_code => continue,
                None => next_heading = next_heading.filter(|_| is_blank),
            }
            kept.push(at);
        }
        self.open_part(kept.into_iter().rev()).text
    }

    pub fn open_part(&self, lines: impl IntoIterator<Item = usize>) -> Part {
        let mut part = Part::default();
        for at in lines {
            let (Line { text, item, .. }, all) = (&self.lines[at], &mut part.text);
            let item = item.map(|item| &self.items[item]);
            let is_idle = text.is_empty() && (all.is_empty() || all.ends_with("\n\n"));
            if is_idle || item.is_some_and(|item| item.is_left_out) {
                continue;
            }
            match self.task_at(at).filter(|task| task.is_open) {
                Some(task) if task.role == Role::Work => {
                    part.source.push(task.source.clone());
                    part.tasks.extend(self.in_full(at, task));
                }
                Some(_) => part.ticks.extend(self.key_at(at).cloned()),
                None => {}
            }
            let depth = item.map_or(0, |item| item.depth + usize::from(item.line != at));
            let indent = if text.is_empty() { 0 } else { depth.min(MOST_DEPTH) };
            all.extend([&"  ".repeat(indent), text.as_str(), "\n"]);
        }
        let all = part.text.trim_end();
        Part { text: all.strip_suffix("\n---").unwrap_or(all).trim_end().into(), ..part }
    }
}

impl Line {
    /// Whether the item only heads the lines below it, as `## Notes` and `**Done when:**` do.
    pub fn is_title(&self) -> bool {
        !self.is_code
            && (self.text.starts_with('#')
                || self.text.len() < 40
                    && self.item.is_none()
                    && self.text.trim_end_matches('*').ends_with(':'))
    }
}

impl Task {
    fn line(&self) -> String {
        format!("- [{}] {}", if self.is_open { ' ' } else { 'x' }, self.title)
    }

    /// The task's title, without the id in front.
    pub fn subject(&self) -> &str {
        let after_id = self.title.split_once(' ').filter(|_| self.id.is_some());
        let subject = after_id.map_or(self.title.as_str(), |(_, rest)| rest).trim();
        let inner = subject.strip_suffix("**").map(|it| it.strip_prefix("**").unwrap_or(it));
        inner.filter(|it| !it.contains("**")).unwrap_or(subject)
    }

    /// Whether the task's id is like `T012`.
    pub fn is_lettered(&self) -> bool {
        self.id.as_ref().is_some_and(|id| id.starts_with('T'))
    }

    /// The first part of an id like `2` or `2.1`.
    pub fn number(&self) -> Option<&str> {
        self.id.as_ref().filter(|_| !self.is_lettered())?.split('.').next()
    }
}
