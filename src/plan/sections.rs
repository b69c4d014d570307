//! A Markdown plan's tree of headings, and which of its sections are pieces of work.

use std::collections::BTreeMap;
use std::ops::Range;

use super::markdown::{Document, Heading, Role};
use super::wording::{self, Label, Purpose};

pub struct Section<'a> {
    /// `None` for the whole plan.
    pub heading: Option<&'a Heading>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// All that is under the heading, and the part of that before the next heading.
    pub lines: Range<usize>,
    pub own: Range<usize>,
    pub label: Option<Label>,
    pub subject: Vec<String>,
    /// Whether the section has tasks with a checkbox, in its own lines and anywhere under it.
    pub has_own_boxes: bool,
    pub has_boxes: bool,
    pub has_steps: bool,
    /// Whether the section is one of the subheadings that many sections have, such as `Tasks`.
    pub is_part: bool,
}

impl Section<'_> {
    pub fn title(&self) -> &str {
        self.heading.map_or("", |heading| &heading.text)
    }

    /// Whether the section's heading alone says that it is work.
    pub fn is_step(&self) -> bool {
        self.label.as_ref().is_some_and(Label::is_step)
            || self.heading.is_some_and(|it| it.is_done.is_some())
    }
}

/// The sections, each after its parent. The first is the whole plan.
pub fn sections(document: &Document) -> Vec<Section<'_>> {
    let end = document.lines.len();
    let new = |heading, parent, start, (label, subject)| Section {
        heading,
        parent,
        children: Vec::new(),
        lines: start..end,
        own: start..end,
        label,
        subject,
        has_own_boxes: false,
        has_boxes: false,
        has_steps: false,
        is_part: false,
    };
    let (mut all, mut open) = (vec![new(None, None, 0, (None, Vec::new()))], vec![0]);
    for heading in &document.headings[usize::from(document.title().is_some())..] {
        let at = all.len();
        all[at - 1].own.end = heading.line;
        while let Some(closed) =
            open.pop_if(|it| all[*it].heading.is_some_and(|it| it.level >= heading.level))
        {
            all[closed].lines.end = heading.line;
        }
        let parent = open.last().copied().unwrap_or(0);
        all[parent].children.push(at);
        all.push(new(Some(heading), Some(parent), heading.line + 1, Label::split(&heading.text)));
        open.push(at);
    }

    let mut parents = BTreeMap::<Vec<String>, Vec<usize>>::new();
    for section in all.iter().filter(|it| it.label.is_none()) {
        parents.entry(section.subject.clone()).or_default().extend(section.parent);
    }
    for at in (0..all.len()).rev() {
        let section = &mut all[at];
        let is_box = |line| document.task_at(line).is_some_and(|task| task.role == Role::Work);
        section.has_own_boxes = section.own.clone().any(is_box);
        section.has_boxes |= section.has_own_boxes;
        let is_shared = parents.get(&section.subject).is_some_and(|it| it.first() != it.last());
        section.is_part = section.label.is_none()
            && section.parent > Some(0)
            && (is_shared || wording::heads_work(section.title()));
        let is_work =
            section.heading.is_some_and(|it| document.lines[it.line].purpose == Purpose::Work);
        let (has_boxes, has_steps) =
            (section.has_boxes, section.has_steps || section.is_step() && is_work);
        if let Some(parent) = section.parent {
            all[parent].has_boxes |= has_boxes;
            all[parent].has_steps |= has_steps;
        }
    }
    all
}

/// Gives each line its purpose, by the headings and the labels above it.
pub fn assign_purposes(document: &mut Document) {
    let all = sections(document);
    let mut labels = BTreeMap::<&Label, usize>::new();
    all.iter()
        .filter_map(|it| it.label.as_ref())
        .for_each(|it| *labels.entry(it).or_default() += 1);
    let (mut of_sections, mut purposes) = (Vec::<Purpose>::new(), Vec::new());
    for section in &all {
        let inherited = section.parent.map(|parent| of_sections[parent]).unwrap_or_default();
        // Criteria may be listed phase by phase. A phase that is nowhere else has only been misplaced.
        let is_stray = section.label.as_ref().is_some_and(|it| it.is_step() && labels[it] == 1);
        let purpose = match inherited {
            Purpose::Criteria if is_stray => Purpose::Work,
            Purpose::Work => Purpose::of(section.title()).unwrap_or_default(),
            other => other,
        };
        of_sections.push(purpose);
        purposes.resize(section.own.end, purpose);
    }
    // A label such as `**Done when:**` heads only the lines right below it.
    let (mut label, mut has_begun) = (None, false);
    for (line, purpose) in document.lines.iter_mut().zip(purposes) {
        let bare = line.text.trim_matches(['*', '_']);
        if line.text.starts_with('#') || line.text.is_empty() && has_begun {
            label = None;
        } else if (line.item.is_none() || label.is_some() && !line.text.starts_with('-'))
            && (bare.ends_with(':') || line.text.ends_with("**"))
        {
            (label, has_begun) = (Purpose::of(bare), false);
        } else {
            has_begun |= !line.text.is_empty();
        }
        line.purpose = label.filter(|_| purpose == Purpose::Work).unwrap_or(purpose);
    }
}
