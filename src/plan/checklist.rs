//! Plans as people and agents write them: checklists, OpenSpec's groups, and steps in prose.
//!
//! Every line ends up in a leg, in the context that all legs are told, or left out with a reason.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::markdown::{Document, Role};
use super::outline::{Outline, State, Step, paragraphs};
use super::sections::{Section, sections};
use super::wording::{self, Label, Purpose, name_for};
use super::{Options, Setting};
use crate::base::ticks::TaskKey;
use crate::flight::graph::Task;

/// The lines that make one leg.
#[derive(Default)]
struct Unit {
    title: String,
    /// The heading of the phase or the group that it is in.
    part_of: Option<String>,
    /// The line of its heading, or its first.
    first: usize,
    lines: Vec<usize>,
    is_marked_done: bool,
    /// The index's entry for it.
    entry: Option<usize>,
}

struct Finder<'a> {
    document: &'a Document,
    sections: Vec<Section<'a>>,
    /// The series, such as `2.` for `2.1` and `2.2`, of which some section has boxes.
    series: BTreeSet<(Option<usize>, String)>,
    units: Vec<Unit>,
}

fn series_of(section: &Section<'_>) -> Option<(Option<usize>, String)> {
    Some((section.parent, section.label.as_ref()?.number.rsplit_once('.')?.0.into()))
}

pub fn is_open_spec(document: &Document) -> bool {
    let is_numbered = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    document.headings.iter().any(|it| is_numbered(&it.text))
        && document.tasks().any(|it| it.1.number().is_some())
}

/// `None` if nothing in it looks like work.
pub fn read(mut document: Document, options: &Options, setting: &Setting) -> Option<Outline> {
    let entries = set_index_aside(&mut document);
    let sections = sections(&document);
    let series = sections.iter().filter(|it| it.has_boxes).filter_map(series_of).collect();
    let mut finder = Finder { sections, series, document: &document, units: Vec::new() };
    let assumed = finder.find();
    let criteria = finder.criteria();
    let mut units = merge_repeats(finder.units);
    if units.is_empty() && document.tasks().next().is_none() {
        return None;
    }
    let mut outline = document.settle(options.optional, &setting.landed);
    outline.notes.extend(assumed);
    let (mut legs, mut boxless, mut disputed) = (BTreeMap::new(), Vec::new(), Vec::new());
    let has_boxes = document.tasks().any(|(_, task)| task.role == Role::Work);
    for unit in &mut units {
        unit.entry = entries.get(&Label::split(&unit.title).0).copied();
        let step = step(&mut document, unit, &mut outline);
        let is_flown = step.state == State::Open && !step.has_landed(&setting.landed);
        let is_boxless = unit.lines.iter().all(|line| document.task_at(*line).is_none());
        boxless.extend((is_flown && has_boxes && is_boxless).then(|| unit.title.clone()));
        disputed.extend((is_flown && unit.is_marked_done).then(|| unit.title.clone()));
        let at = outline.add(step);
        legs.extend(is_flown.then_some((unit.first, at)));
    }
    outline
        .note_all("taken as open, though other steps have checkboxes and these have none", boxless);
    outline.note_all("marked as done, but flown for their open boxes", disputed);
    // Criteria that are in no leg hold once the last leg of their section is done.
    for (lines, scope) in criteria {
        let unplaced =
            Vec::from_iter(lines.filter(|line| {
                !document.lines[*line].is_placed && !document.lines[*line].is_title()
            }));
        if let Some((_, last)) = legs.range(scope).next_back() {
            let condition = &mut outline.steps[*last].done_condition;
            *condition = paragraphs([condition.as_str(), &document.open_part(unplaced).text]);
        }
    }
    outline.order((0..outline.steps.len()).map(|at| vec![at]));
    outline.context = document.context();
    Some(outline)
}

/// Finds the boxes that only list the steps which have headings of their own. Gives the line of each.
fn set_index_aside(document: &mut Document) -> BTreeMap<Option<Label>, usize> {
    let mut headed = BTreeMap::<_, Vec<_>>::new();
    for (label, subject) in document.headings.iter().map(|it| Label::split(&it.text)) {
        headed.entry(label.filter(Label::is_step)).or_default().push(subject);
    }
    let mut entries = BTreeMap::new();
    for item in document.items.iter_mut().filter(|it| it.parent.is_none()) {
        let Some(task) = item.task.as_mut().filter(|it| it.role == Role::Work) else { continue };
        let (label, subject) = Label::split(&task.title);
        let is_same = |other: &Vec<String>| other.iter().zip(&subject).take(1).all(|(a, b)| a == b);
        if label.is_some()
            && headed.get(&label).is_some_and(|it| it.len() <= 2 && it.iter().any(is_same))
        {
            task.role = Role::Index;
            entries.insert(label, item.line);
        }
    }
    entries
}

impl Finder<'_> {
    /// Finds the legs, and says what it had to assume.
    fn find(&mut self) -> Option<String> {
        let root = &self.sections[0];
        if let Some(title) = self.title_of_single_task() {
            let is_marked_done = self.document.status().is_some_and(|it| wording::says_done(&it));
            self.units.push(Unit {
                title,
                lines: root.lines.clone().collect(),
                is_marked_done,
                ..Unit::default()
            });
            return Some("read as one task, with its criteria as the done condition".into());
        }
        if root.has_boxes || root.has_steps {
            self.walk(0);
            return None;
        }
        let lists = (1..self.sections.len())
            .filter(|at| self.is_work(*at) && wording::heads_work(self.sections[*at].title()));
        let mut end = 0;
        for at in Vec::from_iter(lists) {
            let Section { lines, children, .. } = &self.sections[at];
            if lines.start < end {
                continue;
            }
            end = lines.end;
            let numbered = children
                .iter()
                .filter(|it| self.sections[**it].label.is_some() && self.is_work(**it));
            match Vec::from_iter(numbered.copied()) {
                numbered if numbered.is_empty() => self.add_items(at, lines.clone()),
                numbered => numbered
                    .into_iter()
                    .for_each(|it| self.add(it, self.sections[it].lines.clone().collect())),
            }
        }
        (!self.units.is_empty()).then(|| {
            "it has no checkbox and no step, so its list of work was taken for the tasks".into()
        })
    }

    /// Backlog.md and BMAD write one task to a file, with its criteria.
    fn title_of_single_task(&self) -> Option<String> {
        let (document, root) = (self.document, &self.sections[0]);
        let title = document.front_matter("title").or(document.title().map(|it| it.text.clone()));
        let is_named = document.front_matter("id").is_some()
            || title.as_ref().and_then(|it| Label::split(it).0).is_some_and(|it| it.is_whole());
        let has_criteria = document.lines.iter().any(|line| line.purpose == Purpose::Criteria);
        let has_only_criteria =
            !root.has_boxes && document.tasks().any(|it| it.1.role == Role::Criterion);
        let is_single = has_criteria && (is_named || has_only_criteria && !root.has_steps);
        is_single.then(|| title.unwrap_or("The task".into()))
    }

    fn is_work(&self, at: usize) -> bool {
        self.sections[at]
            .heading
            .is_none_or(|it| self.document.lines[it.line].purpose == Purpose::Work)
    }

    fn walk(&mut self, at: usize) {
        let section = &self.sections[at];
        let is_split = section.has_steps && !section.label.as_ref().is_some_and(Label::is_whole);
        let is_in_series = series_of(section).is_some_and(|it| self.series.contains(&it));
        let is_group =
            section.is_step() || is_in_series || section.label.is_some() && section.has_boxes;
        if self.is_work(at) && is_group && !is_split {
            return self.add(at, section.lines.clone().collect());
        }
        let stays = |child: &usize| {
            let it = &self.sections[*child];
            at > 0
                && !it.has_steps
                && !it.is_step()
                && series_of(it).is_none_or(|it| !self.series.contains(&it))
                && (it.is_part || !it.has_boxes)
        };
        let (parts, others): (Vec<usize>, Vec<usize>) =
            section.children.iter().copied().partition(stays);
        let is_listed_step = |line: usize| {
            let task = self.document.task_at(line).filter(|_| self.document.is_at_margin(line));
            task.map(|it| Label::split(&it.title).0.is_some_and(|it| it.is_step()))
        };
        let lists_steps = section.has_own_boxes
            && section.own.clone().filter_map(is_listed_step).all(|is_so| is_so);
        if at == 0 || lists_steps {
            if section.has_own_boxes {
                self.add_items(at, section.own.clone());
            }
            parts.into_iter().for_each(|part| self.walk(part));
        } else if section.has_own_boxes || parts.iter().any(|it| self.sections[*it].has_boxes) {
            let parts = parts
                .iter()
                .flat_map(|it| self.sections[*it].own.start - 1..self.sections[*it].lines.end);
            self.add(at, section.own.clone().chain(parts).collect());
        }
        others.into_iter().for_each(|child| self.walk(child));
    }

    fn add(&mut self, at: usize, lines: Vec<usize>) {
        let section = &self.sections[at];
        let above = std::iter::successors(Some(section), |it| Some(&self.sections[it.parent?]));
        let is_status =
            |text: &&str| text.trim_start_matches(['*', '-', ' ', '_']).starts_with("Status");
        let status =
            section.own.clone().map(|line| self.document.lines[line].text.as_str()).find(is_status);
        let is_marked_done = section.heading.is_some_and(|it| it.is_done == Some(true))
            || above.map(Section::title).chain(status).any(wording::says_done);
        let parent =
            section.parent.map(|parent| &self.sections[parent]).filter(|it| it.label.is_some());
        let (title, part_of) = (section.title().into(), parent.map(|it| it.title().into()));
        self.units.push(Unit {
            title,
            part_of,
            first: section.own.start - 1,
            lines,
            is_marked_done,
            entry: None,
        });
    }

    /// Each item at the margin is a leg, with the prose between it and the next.
    fn add_items(&mut self, at: usize, lines: Range<usize>) {
        let (document, by_boxes) = (self.document, self.sections[at].has_boxes);
        let is_start = |line: &usize| {
            document.is_at_margin(*line) && document.lines[*line].purpose == Purpose::Work
        };
        let is_box = |line: usize| document.task_at(line).is_some_and(|it| it.role == Role::Work);
        let item_lines = |first: usize| {
            let rest = (first + 1..lines.end)
                .take_while(|it| document.lines[*it].item.is_some() && !document.is_at_margin(*it));
            first..first + 1 + rest.count()
        };
        let starts = Vec::from_iter(
            lines.clone().filter(is_start).filter(|it| !by_boxes || item_lines(*it).any(is_box)),
        );
        for (position, &first) in starts.iter().enumerate() {
            let line = &document.lines[first].text;
            let title = document
                .task_at(first)
                .map_or(line.split_once(' ').unwrap_or_default().1, |it| it.subject());
            let is_step = Label::split(title).0.is_some_and(|it| it.is_step());
            let end = match starts.get(position + 1) {
                Some(next) if is_step => *next,
                None if is_step => lines.end,
                _ => item_lines(first).end,
            };
            let is_marked_done = !by_boxes && wording::says_done(title);
            self.units.push(Unit {
                title: title.into(),
                first,
                lines: (first..end).collect(),
                is_marked_done,
                ..Unit::default()
            });
        }
    }

    /// Each run of criteria, with the lines of the section that it is about.
    fn criteria(&self) -> Vec<(Range<usize>, Range<usize>)> {
        let is_criterion = |line: &usize| self.document.lines[*line].purpose == Purpose::Criteria;
        let mut found = Vec::new();
        for (at, section) in self.sections.iter().enumerate() {
            let mut above = std::iter::successors(Some(at), |it| self.sections[*it].parent)
                .map(|it| &self.sections[it]);
            let scope = above.find(|it| it.has_boxes || it.has_steps || it.parent.is_none());
            let lines = section.own.clone().filter(is_criterion);
            found.extend(
                lines
                    .clone()
                    .min()
                    .zip(lines.max())
                    .zip(scope)
                    .map(|((first, last), it)| (first..last + 1, it.lines.clone())),
            );
        }
        found
    }
}

/// A step that is outlined first and described later is one leg, in the place of the description.
fn merge_repeats(units: Vec<Unit>) -> Vec<Unit> {
    let (mut merged, mut places) = (Vec::<Option<Unit>>::new(), BTreeMap::new());
    for mut unit in units {
        let (label, subject) = Label::split(&unit.title);
        let key = label
            .filter(Label::is_step)
            .map(|label| (label, subject.first().cloned(), unit.part_of.clone()));
        if let Some(earlier) =
            key.and_then(|key| places.insert(key, merged.len())).and_then(|at| merged[at].take())
        {
            unit.lines.splice(..0, [earlier.first].into_iter().chain(earlier.lines));
            unit.is_marked_done |= earlier.is_marked_done;
        }
        merged.push(Some(unit));
    }
    merged.into_iter().flatten().collect()
}

fn step(document: &mut Document, unit: &Unit, outline: &mut Outline) -> Step {
    let is_criterion = |line: &usize| document.lines[*line].purpose == Purpose::Criteria;
    let (mut criteria, lines): (Vec<usize>, Vec<usize>) =
        unit.lines.iter().copied().partition(is_criterion);
    document.place(unit.lines.iter().copied().chain([unit.first]).chain(unit.entry));
    criteria.retain(|line| !document.lines[*line].is_title());
    let boxes =
        |lines: &[usize]| Vec::from_iter(lines.iter().filter_map(|line| document.task_at(*line)));
    let has_boxes = boxes(&lines).iter().any(|it| it.role == Role::Work);
    let is_met = Some(boxes(&criteria))
        .is_some_and(|all| !all.is_empty() && all.iter().all(|it| !it.is_open));
    let is_ticked =
        unit.entry.and_then(|line| document.task_at(line)).is_some_and(|it| !it.is_open);
    let [entry, mut work, criteria] =
        [Vec::from_iter(unit.entry), lines, criteria].map(|it| document.open_part(it));
    if !has_boxes && (unit.is_marked_done || is_ticked || is_met) {
        outline.done += 1;
    } else if !has_boxes {
        let key = document.key_at(unit.first).cloned().unwrap_or_else(|| TaskKey {
            under: unit.part_of.clone().unwrap_or_default(),
            ..TaskKey::of(&unit.title)
        });
        work.tasks.push(Task::new(key, &paragraphs([&work.text, &criteria.text])));
        work.source.push(document.unique_source(&unit.title));
    }
    let part_of = unit
        .part_of
        .as_ref()
        .map(|title| format!("This is a part of: {title}"))
        .unwrap_or_default();
    Step {
        name: name_for(&unit.title),
        state: if work.source.is_empty() { State::Finished } else { State::Open },
        title: unit.title.clone(),
        text: paragraphs([part_of, entry.text, work.text]),
        done_condition: criteria.text,
        source: work.source,
        tasks: work.tasks,
        also_ticks: [entry.ticks, work.ticks, criteria.ticks].concat(),
        ..Step::default()
    }
}
