//! An episode file's text: reading it as its viewer does, and changing parts without disturbing others.

use std::ops::Range;

use crate::base::text;

pub const FOLDER: &str = "Memory/episodes";
pub const SECTIONS: [&str; 7] = [
    "Objective",
    "Context Snapshot",
    "Actions Taken",
    "Key Evidence",
    "Outcome",
    "Reflection",
    "Follow-up Actions",
];

/// Each line of `text` without its ending, and where that line with its ending is.
fn lines(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.split_inclusive('\n').scan(0, |start, line| {
        let span = *start..*start + line.len();
        *start = span.end;
        Some((crate::base::text::without_bom(line).trim_end(), span))
    })
}

/// The lines between the dashes.
fn frontmatter(text: &str) -> Option<Range<usize>> {
    let mut lines = lines(text).skip_while(|(line, _)| line.is_empty());
    let (_, opening) = lines.next().filter(|(line, _)| *line == "---")?;
    lines.find(|(line, _)| *line == "---").map(|(_, closing)| opening.end..closing.start)
}

fn value_in<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (_, value) =
        line.split_once(':').filter(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
    let value = value.trim();
    let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    Some(unquoted('"').or_else(|| unquoted('\'')).unwrap_or(value))
}

/// A key's value. Real files are often not YAML, so a line is split at its first colon.
pub fn header<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text[frontmatter(text)?]
        .lines()
        .rev()
        .find_map(|line| value_in(line, key))
        .filter(|it| !it.is_empty())
}

/// Sets a key or takes it out. A new one goes above `before`, or last.
pub fn set_header(text: &mut String, key: &str, value: Option<&str>, before: &str) {
    let span = frontmatter(text).unwrap_or_else(|| {
        text.insert_str(0, "---\n---\n\n");
        4..4
    });
    let mut kept: Vec<&str> = text[span.clone()].lines().collect();
    let place = |key| kept.iter().position(|line| value_in(line, key).is_some());
    let at = place(key).or_else(|| place(before)).unwrap_or(kept.len());
    kept.retain(|line| value_in(line, key).is_none());
    let line = value.map(|value| format!("{key}: {}", scalar(value)));
    let at = at.min(kept.len());
    kept.splice(at..at, line.as_deref());
    let block: String = kept.iter().flat_map(|line| [line, "\n"]).collect();
    text.replace_range(span, &block);
}

/// One line that both YAML and the viewer read as `value`, as far as both can.
fn scalar(value: &str) -> String {
    let value = text::printable(&text::one_line(value)).into_owned();
    let is_plain = value.starts_with(char::is_alphanumeric) && !value.contains([':', '#']);
    if is_plain {
        value
    } else if !value.contains(['"', '\\']) {
        format!("\"{value}\"")
    } else {
        format!("'{}'", value.replace('\'', "''"))
    }
}

/// Where the bodies of the sections with this title are.
fn bodies(text: &str, title: &str) -> Vec<Range<usize>> {
    let headings: Vec<_> = lines(text).filter(|(line, _)| line.starts_with("## ")).collect();
    let ends = headings.iter().skip(1).map(|(_, next)| next.start).chain([text.len()]);
    let titled = headings
        .iter()
        .zip(ends)
        .filter(|((line, _), _)| line[3..].trim().eq_ignore_ascii_case(title));
    titled.map(|((_, heading), end)| heading.end..end).collect()
}

/// A section's text. Of two with one title, the last is the real one.
pub fn section<'a>(text: &'a str, title: &str) -> &'a str {
    bodies(text, title).pop().map_or("", |body| text[body].trim())
}

/// Adds a paragraph at the end of a section, and the section if it is missing.
pub fn append(text: &mut String, title: &str, paragraph: &str) {
    let Some(body) = bodies(text, title).pop() else {
        *text = format!("{}\n\n## {title}\n\n{paragraph}\n", text.trim_end());
        return;
    };
    let end = text[..body.end].trim_end().len();
    let gap = if body.end == text.len() { "" } else { "\n" };
    text.replace_range(end..body.end, &format!("\n\n{paragraph}\n{gap}"));
}

/// Text as a domain or a slug: lower-case words between single dashes.
pub fn slug(text: &str) -> String {
    const BYTES: usize = 60;
    let text = text.to_lowercase();
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let slug = words.join("-");
    slug[..slug.floor_char_boundary(BYTES)].trim_end_matches('-').into()
}

/// Whether `path` is where an episode could be: a Markdown file in the episodes' folder, and no guide.
pub fn is_episode_path(path: &str) -> bool {
    let Some(rest) = path.strip_prefix(FOLDER).and_then(|rest| rest.strip_prefix('/')) else {
        return false;
    };
    let name = rest.rsplit('/').next().unwrap_or_default().to_lowercase();
    rest.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
        && name.ends_with(".md")
        && !["readme.md", "claude.md", "agents.md"].contains(&name.as_str())
}

/// The stamp, the domain and the slug in a file's name.
pub fn name_parts(path: &str) -> Option<[&str; 3]> {
    let name = path.rsplit('/').next()?.rsplit_once('.')?.0;
    let mut parts = name.strip_prefix("ep--")?.splitn(3, "--");
    Some([parts.next()?, parts.next()?, parts.next()?])
}
