//! spec-kit's `tasks.md`. A node is a phase.

use std::collections::BTreeSet;
use std::ops::Range;

use super::markdown::{Document, Heading, Part, Role};
use super::outline::{Outline, State, Step};
use super::wording::{self, name_for};
use super::{Options, Setting};

/// The lines with which spec-kit says how to tell that a phase is done.
const CONDITIONS: [&str; 2] = ["independent test", "checkpoint"];

pub fn fits(document: &Document) -> bool {
    let lettered = document.tasks().filter(|(_, task)| task.is_lettered()).count();
    lettered > 0
        && (document.headings.iter().any(is_phase) || lettered * 2 >= document.tasks().count())
}

fn is_phase(heading: &Heading) -> bool {
    wording::words(&heading.text)
        .iter()
        .find(|word| *word != "final")
        .is_some_and(|word| word == "phase")
}

fn is_numbered(heading: &Heading) -> bool {
    heading.text.trim_start().starts_with(|c: char| c.is_ascii_digit())
}

struct Section<'a> {
    heading: Option<&'a Heading>,
    lines: Range<usize>,
}

/// A phase or a numbered heading takes in the headings below it. Any other ends at the next one.
fn sections(document: &Document) -> Vec<Section<'_>> {
    let end = document.lines.len();
    let mut sections = vec![Section { heading: None, lines: 0..end }];
    let mut group_level = None;
    for heading in &document.headings[usize::from(document.title().is_some())..] {
        if group_level.is_some_and(|level| heading.level > level) {
            continue;
        }
        group_level = (is_phase(heading) || is_numbered(heading)).then_some(heading.level);
        sections.last_mut().into_iter().for_each(|last| last.lines.end = heading.line);
        sections.push(Section { heading: Some(heading), lines: heading.line + 1..end });
    }
    sections
}

pub fn read(mut document: Document, options: &Options, setting: &Setting) -> Outline {
    if !document.headings.iter().any(is_phase) {
        take_phases_from_prose(&mut document);
    }
    let no_tasks = drop_plain_checkboxes(&mut document);
    let mut outline = document.settle(options.optional, &setting.landed);
    outline.note_all("lines with a checkbox and no id of its own, which are no tasks", no_tasks);
    let (mut layers, mut follows_story, mut placed) = (Vec::<Vec<usize>>::new(), false, Vec::new());
    for Section { heading, lines } in sections(&document) {
        let is_task =
            |line: &usize| document.task_at(*line).is_some_and(|it| it.role == Role::Work);
        let tasks = Vec::from_iter(lines.clone().filter(is_task));
        let groups = match heading {
            _ if tasks.is_empty() => continue,
            Some(heading) => vec![(heading.text.as_str(), heading.line..lines.end)],
            // Under no heading, each task at the margin is a leg of its own.
            None => {
                let starts = Vec::from_iter(
                    tasks
                        .iter()
                        .copied()
                        .filter(|it| *it == tasks[0] || document.is_at_margin(*it)),
                );
                let ends = starts.iter().skip(1).copied().chain([lines.end]);
                starts
                    .iter()
                    .zip(ends)
                    .filter_map(|(start, end)| {
                        Some((document.task_at(*start)?.subject(), *start..end))
                    })
                    .collect()
            }
        };
        for (title, lines) in groups {
            placed.push(lines.clone());
            let Some(step) = phase(&document, title, lines.skip(usize::from(heading.is_some())))
            else {
                continue;
            };
            let (at, is_story) =
                (outline.add(step), options.parallel && heading.is_some_and(is_story));
            match layers.last_mut().filter(|_| is_story && follows_story) {
                Some(layer) => layer.push(at),
                None => layers.push(vec![at]),
            }
            follows_story = is_story;
        }
    }
    outline.order(layers);
    document.place(placed.into_iter().flatten());
    outline.context = document.context();
    outline
}

/// Some plans have "Phase 1: Setup" as a line of plain or bold text.
fn take_phases_from_prose(document: &mut Document) {
    let prose = document.lines.iter().enumerate().filter(|(_, line)| line.item.is_none());
    let phases = prose.filter_map(|(line, it)| {
        let text = it.text.trim_matches('*');
        let is_phase = text.strip_prefix("Phase ")?.starts_with(|c: char| c.is_ascii_digit());
        is_phase.then(|| Heading { level: 2, line, text: text.into(), is_done: None })
    });
    document.headings.extend(phases);
    document.headings.sort_by_key(|heading| heading.line);
}

fn is_story(heading: &Heading) -> bool {
    let is_label = |word: &str| word.strip_prefix("us").is_some_and(|it| it.parse::<u32>().is_ok());
    wording::words(&heading.text).iter().any(|word| word == "story" || is_label(word))
}

fn phase(document: &Document, title: &str, lines: impl Iterator<Item = usize>) -> Option<Step> {
    let Part { text, source, tasks, .. } = document.open_part(lines);
    let is_condition = |line: &&str| {
        let line = line.trim_start_matches('*').to_lowercase();
        CONDITIONS.iter().any(|start| line.starts_with(start))
    };
    let words = wording::words(title);
    (!source.is_empty()).then(|| Step {
        name: match words.get(..2).filter(|it| it.iter().any(|word| word == "phase")) {
            Some(label) => label.join("-"),
            None => name_for(title),
        },
        state: State::Open,
        title: title.into(),
        done_condition: text.lines().filter(is_condition).collect::<Vec<_>>().join("\n"),
        text,
        source,
        tasks,
        ..Step::default()
    })
}

/// In spec-kit a checkbox with no id is a criterion, and one that repeats an id outside the phases
/// is a summary. They stay as text. Gives the lines of those that are open and below no task.
fn drop_plain_checkboxes(document: &mut Document) -> Vec<usize> {
    let mut is_in_phase = vec![false; document.lines.len()];
    // The prose at the end has headings that begin with "Phase" too, further down.
    let level = document.headings.iter().find(|it| is_phase(it) && it.level > 1).map(|it| it.level);
    let is_real =
        |heading: &Heading| is_phase(heading) && level.is_none_or(|it| heading.level <= it);
    for section in sections(document).into_iter().filter(|it| it.heading.is_some_and(is_real)) {
        section.lines.for_each(|line| is_in_phase[line] = true);
    }
    let in_phases = document.tasks().filter(|(at, _)| is_in_phase[document.items[*at].line]);
    let ids: BTreeSet<String> = in_phases.filter_map(|(_, task)| task.id.clone()).collect();
    let (mut lines, mut is_in_task) = (Vec::new(), Vec::<bool>::new());
    for item in &mut document.items {
        let is_repeat = |id: &String| !is_in_phase[item.line] && ids.contains(id);
        let plain =
            item.task.take_if(|it| !it.is_lettered() || it.id.as_ref().is_some_and(is_repeat));
        let is_below_task = item.parent.is_some_and(|parent| is_in_task[parent]);
        lines.extend(plain.filter(|it| it.is_open && !is_below_task).map(|_| item.line + 1));
        is_in_task.push(is_below_task || item.task.is_some());
    }
    lines
}
