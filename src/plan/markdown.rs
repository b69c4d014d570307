//! A Markdown plan as headings, items and tasks. Its lines are spelled one way, whatever bullets
//! and indents the file has.

use std::collections::BTreeSet;
use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::outline::Outline;
use crate::base::text;

/// Deeper items are indented no further.
const MOST_DEPTH: usize = 16;

#[derive(Default)]
pub struct Document {
    pub lines: Vec<Line>,
    pub items: Vec<Item>,
    pub headings: Vec<Heading>,
    /// What each code block holds.
    pub code: Vec<String>,
    /// The lines that would be open tasks, were they not code or a comment.
    hidden: Vec<usize>,
}

pub struct Line {
    /// Without the indent that comes from its item.
    pub text: String,
    /// The innermost item that it is in.
    pub item: Option<usize>,
}

pub struct Heading {
    pub level: usize,
    pub line: usize,
    pub text: String,
}

pub struct Item {
    pub parent: Option<usize>,
    depth: usize,
    pub line: usize,
    /// Only an item with a checkbox has one.
    pub task: Option<Task>,
    /// Whether its lines stay out of the graph.
    pub is_left_out: bool,
}

pub struct Task {
    pub id: Option<String>,
    pub title: String,
    pub is_open: bool,
    is_optional: bool,
    /// Its name in a node's `source`, which no other task has.
    pub source: String,
}

/// What the parser found of one line.
#[derive(Clone, Copy, Default)]
struct Found {
    /// The line on which its innermost item begins.
    item: Option<usize>,
    /// On such a line, the same for the item around that one.
    parent: Option<usize>,
    /// The line on which its code block begins.
    code: Option<usize>,
    is_comment: bool,
}

impl Document {
    pub fn parse(plan: &str) -> Self {
        // Many keyboards give a no-break space after `#` or `[`, and to Markdown that is no space.
        let plan = plan.replace('\u{a0}', " ");
        let (mut document, lines) = (Self::default(), Vec::from_iter(plan.split('\n')));
        // After a tab, the parser can place an item's start on the line before.
        let spaced = |line: &&str| {
            let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
            indent.replace('\t', "    ") + &rest.replace('\t', " ")
        };
        let found = document.survey(&lines.iter().map(spaced).collect::<Vec<_>>().join("\n"));
        let mut item_at = vec![None; lines.len()];
        let mut is_in_comment = false;
        for (at, (raw, found)) in lines.iter().zip(found).enumerate() {
            // The parser has no end for a comment that is inside other HTML.
            let was_in_comment = is_in_comment || raw.trim_start().starts_with("<!--");
            is_in_comment = found.is_comment && was_in_comment && !raw.contains("-->");
            let is_quoted = found.code.is_some() || found.is_comment && was_in_comment;
            let (bullet, starts_item) = (after_bullet(raw), found.item == Some(at));
            let task = bullet.and_then(|(_, rest)| Task::read(rest));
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
            document
                .lines
                .push(Line { text: text.trim_end().into(), item: item_at[at].or(around) });
        }
        document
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
                    });
                    within = Some(TagEnd::Heading(level));
                }
                Event::Start(Tag::CodeBlock(_)) => {
                    let lines = lines_of(&range);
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

    /// Each task, with its position among the items.
    pub fn tasks(&self) -> impl Iterator<Item = (usize, &Task)> {
        self.items.iter().enumerate().filter_map(|(at, item)| Some((at, item.task.as_ref()?)))
    }

    /// The first heading, if it is the only one of the first level.
    pub fn title(&self) -> Option<&Heading> {
        let (first, rest) = self.headings.split_first()?;
        (first.level == 1 && rest.iter().all(|heading| heading.level > 1)).then_some(first)
    }

    /// Settles which items are flown, and begins an outline with what there is to say of that.
    pub fn settle(&mut self, with_optional: bool) -> Outline {
        let thesis = self.title().map(|title| text::one_line(&title.text)).unwrap_or_default();
        let mut outline = Outline { thesis, ..Outline::default() };
        let (mut ids, mut repeated, mut optional) = (BTreeSet::new(), Vec::new(), Vec::new());
        let mut is_optional = vec![false; self.items.len()];
        for (at, Item { parent, line, task, .. }) in self.items.iter_mut().enumerate() {
            is_optional[at] = parent.is_some_and(|parent| is_optional[parent]);
            let Some(task) = task else { continue };
            task.source = match &task.id {
                Some(id) if ids.insert(id.clone()) => id.clone(),
                Some(id) => {
                    let source = format!("{id} (line {})", *line + 1);
                    repeated.extend(task.is_open.then(|| source.clone()));
                    source
                }
                None => format!("line {}", *line + 1),
            };
            is_optional[at] |= task.is_optional && !with_optional;
            if is_optional[at] && std::mem::take(&mut task.is_open) {
                optional.push(task.source.clone());
            }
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
        outline.note_all("left out as optional, unless you add --optional", optional);
        outline.note_all("ticked, but flown for the open tasks below them", ticked.iter().rev());
        outline.note_all("ids that are used again", repeated);
        outline.note_all(
            "lines with a checkbox in code or in a comment, which are no tasks",
            &self.hidden,
        );
        outline
    }

    /// The text of some lines without what is left out, and the open tasks among them.
    pub fn open_part(&self, lines: impl IntoIterator<Item = usize>) -> (String, Vec<String>) {
        let (mut all, mut source) = (String::new(), Vec::new());
        for at in lines {
            let Line { text, item } = &self.lines[at];
            let item = item.map(|item| &self.items[item]);
            let is_idle = text.is_empty() && (all.is_empty() || all.ends_with("\n\n"));
            if is_idle || item.is_some_and(|item| item.is_left_out) {
                continue;
            }
            let task = item.filter(|item| item.line == at).and_then(|item| item.task.as_ref());
            source.extend(task.filter(|task| task.is_open).map(|task| task.source.clone()));
            let depth = item.map_or(0, |item| item.depth + usize::from(item.line != at));
            let indent = if text.is_empty() { 0 } else { depth.min(MOST_DEPTH) };
            all.extend([&"  ".repeat(indent), text.as_str(), "\n"]);
        }
        let all = all.trim_end();
        (all.strip_suffix("\n---").unwrap_or(all).trim_end().into(), source)
    }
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
    /// Reads what follows a bullet.
    fn read(item: &str) -> Option<Self> {
        let (mark, rest) = item.strip_prefix('[')?.split_once(']')?;
        let is_open = match mark.trim() {
            "" | "-" | "~" | "/" | ">" | "!" | "?" => true,
            "x" | "X" | "✓" | "✔" | "✅" => false,
            _ => return None,
        };
        // `[x](url)` is a link.
        if rest.starts_with('(') {
            return None;
        }
        let starred =
            rest.trim_start_matches('\\').strip_prefix('*').filter(|it| !it.starts_with('*'));
        let spaced =
            || rest.trim_start().strip_prefix('*').filter(|it| it.starts_with([' ', '\t']));
        let starred = starred.or_else(spaced);
        let title = starred.unwrap_or(rest).trim().replace('\t', " ");
        let (id, is_optional) = (id_in(&title), starred.is_some());
        Some(Self { id, title, is_open, is_optional, source: String::new() })
    }

    fn line(&self) -> String {
        format!("- [{}] {}", if self.is_open { ' ' } else { 'x' }, self.title)
    }

    /// Its title, without the id in front.
    pub fn subject(&self) -> &str {
        let after_id = self.title.split_once(' ').filter(|_| self.id.is_some());
        after_id.map_or(self.title.as_str(), |(_, rest)| rest).trim_matches([' ', '*'])
    }

    /// Whether its id is like `T012`.
    pub fn is_lettered(&self) -> bool {
        self.id.as_ref().is_some_and(|id| id.starts_with('T'))
    }

    /// The first part of an id like `2` or `2.1`.
    pub fn number(&self) -> Option<&str> {
        self.id.as_ref().filter(|_| !self.is_lettered())?.split('.').next()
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
