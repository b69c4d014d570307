//! Keeps users' text as text in terminals, Markdown, command lines and file names.

use std::borrow::Cow;
use std::fmt::{Display, Write};

/// Whether a terminal would act on `c` instead of showing it, or let it reorder its neighbours.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out control characters other than line feeds and tabs, as `\u001b`.
///
/// That is also JSON's spelling, so a JSON document keeps its meaning.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c| is_control(c) && c != '\n' && c != '\t';
    if !text.contains(hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if hidden(c) {
            let _ = write!(shown, "\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// Collapses every run of white space, line breaks included, to one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Cuts `text` to at most `chars` characters, the last of them an ellipsis.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    match text.chars().nth(chars) {
        None => text.into(),
        Some(_) => text.chars().take(chars.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// [`clip`], but a word that does not fit goes whole, unless little would be left.
pub fn clip_at_word(text: &str, chars: usize) -> Cow<'_, str> {
    let head = first(text, chars);
    match head.rfind(' ').filter(|at| head.len() < text.len() && *at >= head.len() / 3) {
        Some(end) => format!("{}…", head[..end].trim_end_matches([' ', ',', ';', ':'])).into(),
        None => clip(text, chars),
    }
}

/// Breaks a line between words, where it can. The further lines are indented, so none is taken for a trailer.
pub fn wrapped(line: &str, chars: usize) -> String {
    let (mut all, mut column) = (String::new(), 0);
    for word in line.split_whitespace() {
        let length = word.chars().count();
        let gap = match column {
            0 => "",
            _ if column + length < chars => " ",
            _ => "\n  ",
        };
        column = if gap.starts_with('\n') { 2 } else { column + gap.len() } + length;
        all.extend([gap, word]);
    }
    all
}

/// The first paragraph of `text`, on one line.
pub fn headline(text: &str) -> String {
    let lines = text.trim_start().lines().take_while(|line| !line.trim().is_empty());
    one_line(&lines.collect::<Vec<_>>().join(" "))
}

/// The first `chars` characters of `text`.
pub fn first(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// For text that the journal keeps byte for byte. Any other loses its byte order mark as it is read.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Ends every line with a line feed alone, however it was saved.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Text for the middle of a Markdown line: it opens no block, link, emphasis or HTML.
pub fn markdown(text: &str) -> String {
    let chars: Vec<char> = printable(&one_line(text)).chars().collect();
    let in_word = |at: usize| chars.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::with_capacity(text.len());
    for (at, &c) in chars.iter().enumerate() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '&' if chars.get(at + 1).is_some_and(|next| *next != ' ') => escaped.push_str("&amp;"),
            '_' if at > 0 && in_word(at - 1) && in_word(at + 1) => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' => escaped.extend(['\\', c]),
            '#' | '>' | '-' | '+' if at == 0 => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Whether GitHub could take a word for a mention, or for a reference to an issue.
fn is_link(word: &str) -> bool {
    let word = word.to_lowercase();
    let is_numbered = |mark| word.split(mark).skip(1).any(|it| it.starts_with(char::is_numeric));
    word.contains('@') || ["#", "gh-", "/issues/", "/pull/"].into_iter().any(is_numbered)
}

/// One line for a commit or a title, in which "fixes #1" closes nothing and "@you" calls nobody.
pub fn unlinked(text: &str) -> String {
    let quoted = |word: &str| {
        if is_link(word) { format!("`{}`", word.replace('`', "")) } else { word.into() }
    };
    printable(&text.split_whitespace().map(quoted).collect::<Vec<String>>().join(" ")).into_owned()
}

/// [`markdown`] for GitHub: code spans stay, and whatever could be a mention or a reference becomes one.
pub fn inert_markdown(text: &str) -> String {
    let text = one_line(text);
    let is_paired = text.matches('`').count().is_multiple_of(2);
    let (mut inert, mut ends_in_code) = (String::new(), false);
    for (at, part) in text.split(|c| c == '`' && is_paired).enumerate() {
        let is_quoted = at % 2 == 1;
        for piece in part.split_inclusive(|c| c == ' ' && !is_quoted) {
            let (word, is_code) = (piece.trim(), is_quoted || is_link(piece));
            if !word.is_empty() {
                // Two spans that touch would run together.
                inert.push_str(if is_code && ends_in_code { " " } else { "" });
                inert.push_str(&if is_code { code_span(word) } else { markdown(word) });
                ends_in_code = is_code;
            }
            if !is_quoted && piece.ends_with(' ') {
                inert.push(' ');
                ends_in_code = false;
            }
        }
    }
    inert
}

/// `text` with every line after its first indented, so that none can open anything.
pub fn hanging(text: &str, indent: &str) -> String {
    printable(&unix_lines(text)).trim().replace('\n', &format!("\n{indent}"))
}

/// [`markdown`], but text of several lines keeps them, as an indented code block.
pub fn markdown_lines(text: &str, indent: &str) -> String {
    match unix_lines(text).trim().split_once('\n') {
        Some((first, rest)) => {
            let lines =
                printable(rest.trim_start_matches('\n')).replace('\n', &format!("\n{indent}    "));
            format!("{}\n\n{indent}    {lines}", markdown(first))
        }
        None => markdown(text),
    }
}

/// A stranger's text for a prompt. Every line is marked, so none can pass for a heading or for the end of the quotation.
pub fn quoted_block(text: &str) -> String {
    let text = unix_lines(text);
    Vec::from_iter(text.trim_end().lines().map(|line| format!("> {}", printable(line)))).join("\n")
}

/// A Markdown code span that holds `text`, whatever backticks are in it.
pub fn code_span(text: &str) -> String {
    let text = one_line(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let pad = if longest_run > 0 { " " } else { "" };
    format!("{fence}{pad}{}{pad}{fence}", printable(&text))
}

/// One word of a shell command, quoted only if it needs to be.
pub fn shell_word(word: impl Display) -> String {
    let word = word.to_string();
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c)) {
        return word;
    }
    let quoted = shlex::Quoter::new().allow_nul(true).quote(&word);
    quoted.expect("a NUL is the only thing that the quoter refuses").into_owned()
}

/// A name that is safe as a file name and in a git ref. Different texts get different names.
pub fn slug(text: &str) -> String {
    const KEPT_BYTES: usize = 80;
    let safe = |c: char| if c.is_alphanumeric() || c == '-' { c } else { '_' };
    let mut name: String = text.chars().map(safe).collect();
    name.truncate(name.floor_char_boundary(KEPT_BYTES));
    if name == text && !name.starts_with('-') && !name.is_empty() {
        return name;
    }
    let digest = blake3::hash(text.as_bytes()).to_hex();
    format!("{}_{}", name.trim_start_matches('-'), &digest[..8])
}

/// `1 leg`, `2 legs`.
pub fn count<N: Display + PartialEq + From<u8>>(n: N, noun: &str) -> String {
    match noun.strip_suffix("ry") {
        _ if n == N::from(1) => format!("{n} {noun}"),
        Some(stem) => format!("{n} {stem}ries"),
        None => format!("{n} {noun}s"),
    }
}

/// The items between commas. A long list ends in how many were left out.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 20;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A [`list`] with each item in quotes.
pub fn quoted_list(items: impl IntoIterator<Item = impl Display>) -> String {
    list(items.into_iter().map(|item| format!("{:?}", item.to_string())))
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clip(word, 64).to_lowercase();
    let allowed = word.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\u{9b}\r\n\u{202e}"), "a\\u001b[2J\\u009b\\u000d\n\\u202e");
    }

    #[test]
    fn markdown_opens_nothing() {
        assert_eq!(
            markdown("# a\n<b> [c](d) *e* f_g _h_"),
            r"\# a &lt;b> \[c\](d) \*e\* f_g \_h\_"
        );
        assert_eq!(code_span("a`b"), "`` a`b ``");
    }

    #[test]
    fn a_subject_ends_at_a_word() {
        assert_eq!(clip_at_word("Read the log, files", 16), "Read the log…");
        assert_eq!(clip_at_word("Read the log", 12), "Read the log");
        assert_eq!(clip_at_word("a 解析解析解析解析", 6), "a 解析解…");
        assert_eq!(headline("\nRead\nthe log\n \nThen more"), "Read the log");
    }

    #[test]
    fn no_mention_or_reference_is_left_outside_code() {
        use pulldown_cmark::{Event, Parser};
        let pieces = [
            "`",
            "``",
            " ",
            "\\",
            "@ann",
            "fixes #1",
            "GH-2",
            "o/r/issues/3",
            "&#64;b",
            "<a>",
            "*",
            "x",
            "\n",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let inert = format!("Said: {}", inert_markdown(&text));
            let outside = Parser::new(&inert).map(|event| match event {
                Event::Text(text) => text.into_string(),
                Event::InlineHtml(html) => panic!("{html} in {inert}"),
                _ => " ".into(),
            });
            assert!(
                !outside.collect::<String>().contains(['@', '1', '2', '3']),
                "{text:?} gave {inert}"
            );
        }
        assert_eq!(inert_markdown("`a b`, by @ann"), "`a b`, by `@ann`");
        assert_eq!(unlinked("Fixes #12 in C#"), "Fixes `#12` in C#");
    }

    #[test]
    fn shell_words_are_quoted_when_needed() {
        assert_eq!(shell_word("解析-1"), "解析-1");
        assert_eq!(shell_word("a b;c"), "'a b;c'");
    }

    #[test]
    fn slugs_are_safe_and_distinct() {
        assert_eq!(slug("解析-1"), "解析-1");
        assert_ne!(slug("a b"), slug("a:b"));
        for text in ["../x", "-rf", "", "a.lock"] {
            let name = slug(text);
            assert!(
                !name.is_empty() && !name.starts_with('-') && !name.contains(['.', '/']),
                "{name}"
            );
        }
    }
}
