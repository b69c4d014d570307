//! Reads Markdown into a [`Document`], whose lines are spelled one way whatever the file has.

use std::collections::BTreeSet;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::{Document, Heading, Item, Line, Role, Task};
use crate::base::ticks::{self, Checkbox};
use crate::plan::sections::assign_purposes;
use crate::plan::wording::{Label, Purpose};

/// What the parser found of one line.
#[derive(Clone, Copy, Default)]
struct Found {
    /// The line on which its innermost item begins.
    item: Option<usize>,
    /// On such a line, the same for the item around that one.
    parent: Option<usize>,
    /// The line on which its code block begins.
    code: Option<usize>,
    is_indented_code: bool,
    is_comment: bool,
}

impl Document {
    pub fn parse(plan: &str) -> Self {
        let keys =
            ticks::marks(plan).into_iter().filter_map(|it| Some((it.line?, it.key))).collect();
        // Many keyboards give a no-break space after `#` or `[`, and to Markdown that is no space.
        let plan = plan.replace('\u{a0}', " ");
        let (mut document, lines) =
            (Self { keys, ..Self::default() }, Vec::from_iter(plan.split('\n')));
        let mut plain = Vec::from_iter(lines.iter().map(|line| plainly(line)));
        let mut found = document.survey(&plain.join("\n"));
        if unindent_lists(&mut plain, &found) {
            (document.headings, document.code) = Default::default();
            found = document.survey(&plain.join("\n"));
        }
        let mut item_at = vec![None; lines.len()];
        let mut is_in_comment = false;
        for (at, (raw, found)) in lines.iter().zip(found).enumerate() {
            // The parser has no end for a comment that is inside other HTML.
            let was_in_comment = is_in_comment || raw.trim_start().starts_with("<!--");
            is_in_comment = found.is_comment && was_in_comment && !raw.contains("-->");
            let is_quoted = found.code.is_some() || found.is_comment && was_in_comment;
            let (bullet, starts_item) = (after_bullet(raw), found.item == Some(at));
            let task = Checkbox::in_line(raw).filter(|it| !it.is_heading).map(Task::of);
            let around = if starts_item { found.parent } else { found.item };
            let around: Option<usize> = around.and_then(|line| item_at[line]);
            if is_quoted && task.as_ref().is_some_and(|task| task.is_open) {
                document.hidden.push(at + 1);
            }
            // A checkbox that is indented too far is a paragraph to the parser, and a task to a person.
            let task = task.filter(|_| !is_quoted);
            let text = match (bullet, &task, found.code) {
                (_, Some(task), _) => task.line(),
                (Some((bullet, rest)), ..) if starts_item => format!("{bullet} {rest}"),
                (.., Some(first)) => {
                    let indent =
                        &lines[first][..lines[first].len() - lines[first].trim_start().len()];
                    raw.strip_prefix(indent).unwrap_or(raw).into()
                }
                _ => raw.trim().replace('\t', " "),
            };
            let text = if is_quoted && found.code.is_none() { String::new() } else { text };
            if starts_item || task.is_some() {
                let depth = around.map_or(0, |parent| document.items[parent].depth + 1);
                item_at[at] = Some(document.items.len());
                document.items.push(Item {
                    parent: around,
                    depth,
                    line: at,
                    task,
                    is_left_out: false,
                });
            }
            let (text, item) = (text.trim_end().into(), item_at[at].or(around));
            document.lines.push(Line {
                text,
                item,
                is_code: found.code.is_some(),
                ..Line::default()
            });
        }
        for heading in &mut document.headings {
            heading.is_done = Checkbox::in_line(lines[heading.line]).map(|it| it.is_done);
        }
        document.take_steps_from_bold_lines();
        document.nest_under_bare_steps();
        document.forget_false_ids();
        assign_purposes(&mut document);
        for Item { task, line, .. } in &mut document.items {
            task.iter_mut().for_each(|task| match document.lines[*line].purpose {
                // An empty list often has this in it.
                Purpose::Work if ["none", "n/a"].contains(&task.title.to_lowercase().as_str()) => {
                    task.is_open = false
                }
                Purpose::Work => {}
                Purpose::Criteria => task.role = Role::Criterion,
                Purpose::NotNow => task.role = Role::NotNow,
            });
        }
        document
    }

    /// Some plans have `**Step 2: Sow**` where others have a heading.
    fn take_steps_from_bold_lines(&mut self) {
        let is_step = |text: &str| Label::split(text).0.is_some_and(|it| it.is_step());
        if self.headings.iter().any(|it| is_step(&it.text))
            || self.tasks().any(|it| it.1.is_lettered())
        {
            return;
        }
        let prose =
            self.lines.iter().enumerate().filter(|(_, it)| it.item.is_none() && !it.is_code);
        let bold = prose
            .filter_map(|(line, it)| Some((line, it.text.strip_prefix("**")?.strip_suffix("**")?)));
        let steps = bold.filter(|(_, text)| is_step(text));
        self.headings.extend(steps.map(|(line, text)| Heading {
            level: 7,
            line,
            text: text.into(),
            is_done: None,
        }));
        self.headings.sort_by_key(|heading| heading.line);
    }

    /// A step's heading with nothing under it takes in the headings that follow on its own level.
    fn nest_under_bare_steps(&mut self) {
        let (mut bare_level, mut is_nesting) = (None, false);
        for heading in &mut self.headings {
            if Label::split(&heading.text).0.is_some_and(|it| it.is_step()) {
                let next = self.lines[heading.line + 1..].iter().find(|line| !line.text.is_empty());
                bare_level =
                    next.is_some_and(|line| line.text.starts_with('#')).then_some(heading.level);
            } else if bare_level.is_some_and(|level| heading.level > level) && !is_nesting {
                bare_level = None;
            } else if bare_level.is_some_and(|level| heading.level >= level)
                && Purpose::of(&heading.text).is_none()
            {
                heading.level += 1;
                is_nesting = true;
                continue;
            } else {
                bare_level = None;
            }
            is_nesting = false;
        }
    }

    /// `3.5 mm jack` has no id, unless the plan is numbered in that way.
    fn forget_false_ids(&mut self) {
        let first_part = |id: &str| id.split('.').next().map(String::from);
        let headed =
            self.headings.iter().filter_map(|it| first_part(&Label::split(&it.text).0?.number));
        let whole = self.tasks().filter_map(|(_, task)| {
            task.number().filter(|it| Some(*it) == task.id.as_deref() || *it == "1")
        });
        let numbers = BTreeSet::from_iter(headed.chain(whole.map(String::from)));
        for task in self.items.iter_mut().filter_map(|it| it.task.as_mut()) {
            if task.number().is_some_and(|it| !numbers.contains(it) && !numbers.contains("1")) {
                task.id = None;
            }
        }
    }

    /// Takes the headings and the code, and says where each line stands.
    fn survey(&mut self, plan: &str) -> Vec<Found> {
        let breaks: Vec<usize> = plan.match_indices('\n').map(|(at, _)| at).collect();
        let lines_of = |range: &Range<usize>| {
            let text = plan.get(range.clone()).unwrap_or_default();
            let start = range.start + text.len() - text.trim_start().len();
            let line = |offset| breaks.partition_point(|at| *at < offset);
            line(start)..line(start + text.trim().len()) + 1
        };
        let mut found = vec![Found::default(); breaks.len() + 1];
        let (mut open, mut placed, mut within) = (Vec::<usize>::new(), 0, None);
        let mut place = |found: &mut [Found], end: usize, item: Option<&usize>| {
            (placed..end).for_each(|line| found[line].item = item.copied());
            placed = placed.max(end);
        };
        // Further down, two rules with text between them would be taken for front matter too.
        let end = plan
            .strip_prefix("---\n")
            .and_then(|rest| rest.find("\n---"))
            .filter(|_| is_yaml(plan));
        let end = end.map_or(0, |at| at + "---\n\n---".len());
        self.front_matter = 0..plan[..end].lines().count();
        let plan = &(plan[..end]
            .chars()
            .map(|c| if c == '\n' { "\n".into() } else { " ".repeat(c.len_utf8()) })
            .collect::<String>()
            + &plan[end..]);
        for (event, range) in Parser::new(plan).into_offset_iter() {
            match event {
                Event::Start(Tag::Item) => {
                    let line = lines_of(&range).start;
                    place(&mut found, line, open.last());
                    if open.last() != Some(&line) {
                        found[line].parent = open.last().copied();
                    }
                    open.push(line);
                }
                Event::End(TagEnd::Item) => {
                    place(&mut found, lines_of(&range).end, open.pop().as_ref())
                }
                // Inside a list, that is text with a `---` right below it.
                Event::Start(Tag::Heading { level, .. }) if open.is_empty() => {
                    let line = lines_of(&range).start;
                    self.headings.push(Heading {
                        level: level as usize,
                        line,
                        text: String::new(),
                        is_done: None,
                    });
                    within = Some(TagEnd::Heading(level));
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    let lines = lines_of(&range);
                    found[lines.start].is_indented_code = kind == CodeBlockKind::Indented;
                    lines.clone().for_each(|line| found[line].code = Some(lines.start));
                    self.code.push(String::new());
                    within = Some(TagEnd::CodeBlock);
                }
                Event::Start(Tag::HtmlBlock) => {
                    lines_of(&range).for_each(|line| found[line].is_comment = true);
                }
                Event::End(tag) if within == Some(tag) => within = None,
                Event::Text(text) | Event::Code(text) => {
                    let target = match within {
                        Some(TagEnd::CodeBlock) => self.code.last_mut(),
                        Some(_) => self.headings.last_mut().map(|heading| &mut heading.text),
                        None => None,
                    };
                    target.into_iter().for_each(|target| target.push_str(&text));
                }
                _ => {}
            }
        }
        found
    }
}

/// Whether a plan that opens with a rule goes on with `key: value`.
fn is_yaml(plan: &str) -> bool {
    let key = plan.lines().nth(1).and_then(|line| line.split_once(':')).map(|it| it.0);
    key.is_some_and(|key| key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)))
}

/// A line as the parser has to see it: with a plain checkbox, and with no tab, after which the parser
/// can place an item's start on the line before.
fn plainly(line: &str) -> String {
    let (indent, rest) = match Checkbox::in_line(line) {
        Some(it) if it.is_heading => (
            it.indent,
            format!(
                "{} {}",
                "#".repeat(
                    line.trim_start().len() - line.trim_start().trim_start_matches('#').len()
                ),
                it.rest
            ),
        ),
        Some(it) if after_bullet(line).is_none() => (it.indent, format!("- [ ] {}", it.rest)),
        _ => (&line[..line.len() - line.trim_start().len()], line.trim_start().into()),
    };
    indent.replace('\t', "    ") + &rest.replace('\t', " ")
}

/// A list that is indented by four spaces is code to the parser. Says whether there was one.
fn unindent_lists(lines: &mut [String], found: &[Found]) -> bool {
    let is_list =
        |first: usize| found[first].is_indented_code && Checkbox::in_line(&lines[first]).is_some();
    let listed = Vec::from_iter((0..lines.len()).filter(|at| found[*at].code.is_some_and(is_list)));
    for at in &listed {
        lines[*at] = lines[*at].strip_prefix("    ").unwrap_or(&lines[*at]).into();
    }
    !listed.is_empty()
}

/// The bullet that a line opens with, as `-` unless it is a number, and the rest of the line.
fn after_bullet(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let (bullet, rest) = line.split_once([' ', '\t'])?;
    let is_number = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
    match bullet {
        "-" | "*" | "+" => Some(("-", rest.trim())),
        _ => {
            bullet.strip_suffix(['.', ')']).is_some_and(is_number).then_some((bullet, rest.trim()))
        }
    }
}

impl Task {
    fn of(Checkbox { is_done, rest, .. }: Checkbox<'_>) -> Self {
        let starred =
            rest.trim_start_matches('\\').strip_prefix('*').filter(|it| !it.starts_with('*'));
        let spaced =
            || rest.trim_start().strip_prefix('*').filter(|it| it.starts_with([' ', '\t']));
        let starred = starred.or_else(spaced);
        let title = starred.unwrap_or(rest).trim().replace('\t', " ");
        let (id, is_optional) = (id_in(&title), starred.is_some());
        Self {
            id,
            title,
            is_open: !is_done,
            is_optional,
            role: Role::Work,
            source: String::new(),
            text: String::new(),
        }
    }
}

/// The id that a task opens with: `T018a`, `2.` or `2.1`. A bare number is a count of something.
fn id_in(title: &str) -> Option<String> {
    let word = title.split_whitespace().next()?.trim_matches(['*', '`', '[', ']']);
    let id = word.trim_end_matches(['.', ':', ')', '*']);
    let digits = id.strip_prefix('T').map_or(id, |rest| rest.trim_start_matches('-'));
    let is_id = digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        && (id.starts_with('T') || id.contains('.') || id != word);
    is_id.then(|| id.into())
}
