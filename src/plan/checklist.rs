//! Plans whose nodes are sections: spec-kit's phases, OpenSpec's groups, and any other checklist.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Options;
use super::markdown::{Document, Heading};
use super::outline::{Outline, State, Step};

/// The lines with which spec-kit says how to tell that a phase is done.
const CONDITIONS: [&str; 2] = ["independent test", "checkpoint"];

pub fn is_spec_kit(document: &Document) -> bool {
    let lettered = document.tasks().filter(|(_, task)| task.is_lettered()).count();
    lettered > 0
        && (document.headings.iter().any(is_phase) || lettered * 2 >= document.tasks().count())
}

pub fn is_open_spec(document: &Document) -> bool {
    document.headings.iter().any(is_numbered) && document.tasks().any(|it| it.1.number().is_some())
}

fn words(heading: &Heading) -> Vec<String> {
    let words = heading.text.split(|c: char| !c.is_alphanumeric() && c != '.');
    let words = words.map(|word| word.trim_matches('.').to_lowercase());
    words.filter(|word| !word.is_empty()).collect()
}

fn is_phase(heading: &Heading) -> bool {
    words(heading).iter().find(|word| *word != "final").is_some_and(|word| word == "phase")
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

pub fn read(mut document: Document, is_spec_kit: bool, options: &Options) -> Outline {
    if is_spec_kit && !document.headings.iter().any(is_phase) {
        take_phases_from_prose(&mut document);
    }
    let no_tasks = if is_spec_kit { drop_plain_checkboxes(&mut document) } else { Vec::new() };
    let mut outline = document.settle(options.optional);
    outline.note_all("lines with a checkbox and no id of its own, which are no tasks", no_tasks);
    let (mut layers, mut follows_story) = (Vec::<Vec<usize>>::new(), false);
    for Section { heading, lines } in sections(&document) {
        let steps = match heading {
            Some(heading) => Vec::from_iter(section(&document, heading, lines, is_spec_kit)),
            None => loose_items(&document, lines),
        };
        for step in steps {
            let is_story = is_spec_kit && options.parallel && heading.is_some_and(is_story);
            let at = outline.add(step);
            match layers.last_mut().filter(|_| is_story && follows_story) {
                Some(layer) => layer.push(at),
                None => layers.push(vec![at]),
            }
            follows_story = is_story;
        }
    }
    outline.order(layers);
    outline
}

/// Some plans have "Phase 1: Setup" as a line of plain or bold text.
fn take_phases_from_prose(document: &mut Document) {
    let prose = document.lines.iter().enumerate().filter(|(_, line)| line.item.is_none());
    let phases = prose.filter_map(|(line, it)| {
        let text = it.text.trim_matches('*');
        let is_phase = text.strip_prefix("Phase ")?.starts_with(|c: char| c.is_ascii_digit());
        is_phase.then(|| Heading { level: 2, line, text: text.into() })
    });
    document.headings.extend(phases);
    document.headings.sort_by_key(|heading| heading.line);
}

fn is_story(heading: &Heading) -> bool {
    let is_label = |word: &str| word.strip_prefix("us").is_some_and(|it| it.parse::<u32>().is_ok());
    words(heading).iter().any(|word| word == "story" || is_label(word))
}

fn section(
    document: &Document,
    heading: &Heading,
    lines: Range<usize>,
    is_spec_kit: bool,
) -> Option<Step> {
    let (text, source) = document.open_part(lines);
    let is_condition = |line: &&str| {
        let line = line.trim_start_matches('*').to_lowercase();
        is_spec_kit && CONDITIONS.iter().any(|start| line.starts_with(start))
    };
    (!source.is_empty()).then(|| Step {
        name: words(heading)
            .into_iter()
            .take(if is_phase(heading) { 2 } else { 4 })
            .collect::<Vec<_>>()
            .join("-"),
        state: State::Open,
        title: heading.text.clone(),
        done_condition: text.lines().filter(is_condition).collect::<Vec<_>>().join("\n"),
        text,
        source,
        waits_for: Vec::new(),
    })
}

/// Under no heading, each item at the margin is a group of its own.
fn loose_items(document: &Document, lines: Range<usize>) -> Vec<Step> {
    let is_in = |line: &usize| document.lines[*line].item.is_some();
    let roots = document.items.iter().filter(|it| it.parent.is_none() && lines.contains(&it.line));
    let roots = Vec::from_iter(roots);
    let steps = roots.iter().enumerate().filter_map(|(at, root)| {
        let end = roots.get(at + 1).map_or(lines.end, |next| next.line);
        let (text, source) = document.open_part((root.line..end).take_while(is_in));
        let plain = document.lines[root.line].text.trim_start_matches("- ");
        let id = root.task.as_ref().and_then(|task| task.id.clone());
        (!source.is_empty()).then(|| Step {
            name: format!("task-{}", id.unwrap_or((at + 1).to_string())),
            state: State::Open,
            title: root.task.as_ref().map_or(plain, |task| task.subject()).into(),
            text,
            source,
            ..Step::default()
        })
    });
    steps.collect()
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
