//! A diff, one file at a time.

use maud::{Markup, html};

use crate::Result;
use crate::base::text;
use crate::web::actions::anchor;
use crate::web::layout::problem;

const FILE_CHARS: usize = 100_000;
/// Past this much, files are only named.
const ALL_BYTES: usize = 1 << 20;
/// So few are shown unfolded.
const FEW: usize = 3;

/// `key` tells it from the page's other diffs, and `command` prints all of it.
pub fn by_file(key: &str, diff: Result<Vec<u8>>, command: Markup) -> Markup {
    let diff = match diff {
        Ok(diff) => format!("\n{}", String::from_utf8_lossy(&diff)),
        Err(error) => return problem(&error),
    };
    let files: Vec<&str> = diff.split("\ndiff --git ").skip(1).collect();
    let ends = files.iter().scan(0, |end, file| {
        *end += file.len().min(FILE_CHARS);
        Some(*end)
    });
    let is_cut =
        ends.clone().last() > Some(ALL_BYTES) || files.iter().any(|file| file.len() > FILE_CHARS);
    html! {
        @if files.is_empty() { p.faint { "No file changed." } }
        @for (place, (patch, end)) in files.iter().zip(ends).enumerate() { (file(patch, &format!("{key}{place}"), files.len() <= FEW, end <= ALL_BYTES)) }
        @if is_cut { p.faint { "Some of it is left out here. This prints all of it:" } (command) }
    }
}

fn file(patch: &str, place: &str, is_open: bool, is_shown: bool) -> Markup {
    let (header, hunks) = patch.split_at(patch.find("\n@@ ").unwrap_or(patch.len()));
    let named = |prefix: &str| header.lines().find_map(|line| line.strip_prefix(prefix));
    let first = header.lines().next().unwrap_or_default();
    let name = named("+++ b/")
        .or(named("--- a/"))
        .or(named("rename to "))
        .or(first.rsplit_once(" b/").map(|it| it.1));
    let name = name.unwrap_or(first).trim_end();
    let count = |sign| hunks.lines().filter(|line| line.starts_with(sign)).count();
    let shown = if hunks.is_empty() { header } else { &hunks[1..] };
    html! {
        details.file id={ "diff-" (anchor(&format!("{place} {name}"))) } open[is_open] {
            summary {
                code { (text::printable(name)) } " "
                span.added { "+" (count('+')) } " " span.removed { "−" (count('-')) }
                @if named("deleted file").is_some() { " deleted" } @else if named("new file").is_some() { " new" }
            }
            @if is_shown {
                pre tabindex="0" {
                    @for line in text::printable(&text::unix_lines(&text::clip(shown, FILE_CHARS))).split_inclusive('\n') {
                        span.added[line.starts_with('+')].removed[line.starts_with('-')].faint[line.starts_with('@')] { (line) }
                    }
                }
            }
        }
    }
}
