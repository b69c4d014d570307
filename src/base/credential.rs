//! Finds text that looks like a credential, since an event cannot be taken back.
//!
//! The shapes are matched by hand because compiling regular expressions would cost a short
//! command more than the rest of its work.

use std::ops::Range;

use super::secrets::is_secret_name;
use super::text;
use crate::{Error, ErrorKind, Result};

/// Gives the length of the credential that starts the text, if one does.
type Shape = fn(&str) -> Option<usize>;

/// Shapes that count only at the start of a word.
const PREFIXED: [(&str, Shape); 7] = [
    ("openai/anthropic-style key", model_key),
    ("GitHub token", github_token),
    ("AWS access key id", aws_key),
    ("Slack token", slack_token),
    ("Google API key", google_key),
    ("private key block", private_key),
    ("JWT", jwt),
];
/// No credential is taken to be longer than this, but for a private key whose end is in sight.
pub const LONGEST: usize = 16 << 10;
const KEY_OPENING: &str = "-----BEGIN ";
const MASK: &str = "[redacted: ";
const URL_PASSWORD: &str = "URL with embedded password";
const ASSIGNMENT: &str = "password/token assignment";

/// Refuses text that holds a credential, naming the kind and never the value.
pub fn refuse(text: &str) -> Result<()> {
    kinds(text).next().map_or(Ok(()), |kind| {
        Err(Error::new(ErrorKind::Credential, format!("the text looks like a credential ({kind})"))
            .hint(
                "an event cannot be taken back: remove the credential, and rotate it if it is real",
            )
            .hint("if this is a false alarm, add --force"))
    })
}

/// [`refuse`]s, unless a person has `forced` the text through.
pub fn screen(text: &str, forced: bool) -> Result<()> {
    if forced { Ok(()) } else { refuse(text) }
}

/// The kind of each credential in `text`.
pub fn kinds(text: &str) -> impl Iterator<Item = &'static str> {
    find(text).map(|(kind, _)| kind)
}

/// A file that has none of these has no [provider's credential](providers_own).
pub const PROVIDERS_CLUES: [&str; 12] = [
    "sk-",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "AKIA",
    "ASIA",
    "xox",
    "AIza",
    "PRIVATE KEY",
];

/// Each credential that has a provider's own shape, with a line of it to search for. The providers'
/// published examples are left out, and so is a key's opening with no key after it.
pub fn providers_own(text: &str) -> impl Iterator<Item = (&'static str, String)> {
    const PUBLISHED: [&str; 4] = [
        "EXAMPLE",
        "16C7e42F292c6912E7710c838347Ae178B4a",
        "1B4a2e77838347a7E420ce178F2E7c6912E1",
        "SyDaGmWKa4JsXZ-HjGw7ISLn_3namBGewQe",
    ];
    let is_example = |value: &str| {
        let mut end = value.bytes().rev().take(8);
        PUBLISHED.iter().any(|it| value.contains(it))
            || end.all(|byte| value.ends_with(char::from(byte)))
    };
    let in_word = |at: usize| {
        at > 0
            && (text.as_bytes()[at - 1].is_ascii_alphanumeric()
                || b"_-".contains(&text.as_bytes()[at - 1]))
    };
    let starts = (0..text.len()).filter(move |at| may_start(text, *at) && !in_word(*at));
    let found = starts.filter_map(|at| {
        let mut shapes = PREFIXED.iter().filter(|(kind, _)| *kind != "JWT");
        shapes.find_map(|(kind, shape)| Some((*kind, &text[at..at + shape(&text[at..])?])))
    });
    let searchable = |(kind, value): (&'static str, &'_ str)| match value.starts_with(KEY_OPENING) {
        // The first line is the same in many keys.
        true => key_lines(value).take(3).last().map(|line| (kind, line.to_owned())),
        false => Some((kind, value.to_owned())),
    };
    found.filter_map(searchable).filter(move |(_, value)| !is_example(value))
}

/// The lines of base64 that follow a key's opening.
fn key_lines(block: &str) -> impl Iterator<Item = &str> {
    let words = block
        .split("\\n")
        .flat_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)));
    words.take(64).filter(|word| word.len() >= 60)
}

/// Replaces each credential in text that arrived with nobody there to ask.
pub fn mask(text: &str) -> String {
    replace(text, |kind| tracing::warn!("masked text that looks like a credential ({kind})"))
}

/// [`mask`], for text that is only being shown.
pub fn mask_silently(text: &str) -> String {
    replace(text, |_| ())
}

/// Where each credential is.
pub fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    find(text).map(|(_, span)| span)
}

/// Where a private key begins that has not ended yet, if one does near the end of `text`.
pub fn open_key(text: &[u8]) -> Option<usize> {
    let from = text.len().saturating_sub(LONGEST);
    let dashes = (from..text.len()).rev().filter(|at| text[*at] == b'-');
    let is_marker = |at: &usize| {
        [KEY_OPENING, "-----END "].iter().any(|it| text[*at..].starts_with(it.as_bytes()))
    };
    let last = dashes.into_iter().find(is_marker)?;
    private_key(&String::from_utf8_lossy(&text[last..])).map(|_| last)
}

fn replace(text: &str, tell: impl Fn(&str)) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for (kind, span) in find(text) {
        tell(kind);
        masked.extend([&text[copied..span.start], MASK, kind, "]"]);
        copied = span.end;
    }
    masked + &text[copied..]
}

/// Another program's words, fit for a message: masked, on one line, and cut to `chars`.
pub fn excerpt(said: &str, chars: usize) -> String {
    text::clip(&text::one_line(&mask(said)), chars).into_owned()
}

/// [`mask`]s only the lines that `is_new` picks, so that what a person once forced through stays.
pub fn mask_lines(text: &str, is_new: impl Fn(&str) -> bool) -> String {
    let lines: Vec<&str> = text.split('\n').collect();
    // A blank line does not end a run, since a private key may hold one.
    let is_new = |line: &str| is_new(line) || line.trim().is_empty();
    let runs = lines.chunk_by(|one, next| is_new(one) == is_new(next));
    let masked =
        runs.map(|run| if is_new(run[0]) { mask(&run.join("\n")) } else { run.join("\n") });
    masked.collect::<Vec<_>>().join("\n")
}

/// The kind of each credential that [`mask`] has taken out of `text`.
pub fn masked_kinds(text: &str) -> impl Iterator<Item = &str> {
    text.split(MASK).skip(1).filter_map(|rest| Some(rest.split_once(']')?.0))
}

fn find(text: &str) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let (kind, span) = (from..text.len()).filter(|at| may_start(text, *at)).find_map(|at| {
            let (kind, len) = starting_at(text, at)?;
            Some((kind, at..at + len))
        })?;
        from = span.end;
        Some((kind, span))
    })
}

/// Rules out most places by two bytes, which is what lets a large log be masked as fast as it is read.
fn may_start(text: &str, at: usize) -> bool {
    let bytes = text.as_bytes();
    let in_word = || at > 0 && bytes[at - 1].is_ascii_alphanumeric();
    match bytes[at] {
        b':' => bytes.get(at + 1) == Some(&b'/'),
        b'A'..=b'Z' | b'a' | b'e' | b'g' | b'p' | b's' | b'x' | b'-' => !in_word(),
        _ => false,
    }
}

fn starting_at(text: &str, at: usize) -> Option<(&'static str, usize)> {
    let (before, rest) = text.split_at_checked(at)?;
    let previous = before.bytes().next_back().unwrap_or(b' ');
    if previous.is_ascii_alphanumeric() {
        return url_password(rest).map(|len| (URL_PASSWORD, len));
    }
    // An underscore joins words, but `DB_PASSWORD=…` is how most assignments look.
    let prefixed = if previous == b'_' { &[][..] } else { &PREFIXED[..] };
    (prefixed.iter().find_map(|(kind, shape)| Some((*kind, shape(rest)?))))
        .or_else(|| Some((ASSIGNMENT, assignment(rest)?)))
        .or_else(|| Some((ASSIGNMENT, (previous != b'_').then(|| variable(rest))??)))
}

/// The length of the opening run of `text`. The cap keeps a scan of any text linear.
fn run(text: &str, member: impl Fn(u8) -> bool) -> usize {
    text.floor_char_boundary(
        text.bytes().take(LONGEST / 4).take_while(|byte| member(*byte)).count(),
    )
}

fn is_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// The length of one of `prefixes` and the token after it, which is at least `least` long.
fn token_after(text: &str, prefixes: &[&str], least: usize) -> Option<usize> {
    let prefix = prefixes.iter().find(|prefix| text.starts_with(**prefix))?;
    let len = run(&text[prefix.len()..], is_token);
    (len >= least).then_some(prefix.len() + len)
}

fn model_key(text: &str) -> Option<usize> {
    let len = token_after(text, &["sk-"], 16)?;
    let random = |word: &str| {
        word.len() >= 16
            && word.bytes().any(|byte| byte.is_ascii_digit())
            && word.bytes().any(|byte| byte.is_ascii_alphabetic())
    };
    text[3..len].split(['-', '_']).take(4).any(random).then_some(len)
}

fn github_token(text: &str) -> Option<usize> {
    token_after(text, &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 20)
}

fn aws_key(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("AKIA").or_else(|| text.strip_prefix("ASIA"))?;
    let id = &rest[..run(rest, |byte| byte.is_ascii_alphanumeric())];
    (id.len() == 16 && !id.bytes().any(|byte| byte.is_ascii_lowercase())).then_some(20)
}

fn slack_token(text: &str) -> Option<usize> {
    token_after(text, &["xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-"], 10)
}

fn google_key(text: &str) -> Option<usize> {
    token_after(text, &["AIza"], 35).filter(|len| *len == 39)
}

/// The whole block counts, so that masking it leaves none of the key.
fn private_key(text: &str) -> Option<usize> {
    let rest = text.strip_prefix(KEY_OPENING)?;
    let label = &rest[..run(rest, |byte| byte.is_ascii_alphanumeric() || byte == b' ')];
    let end = format!("-----END {label}-----");
    let unended = text.floor_char_boundary(LONGEST);
    label.contains("PRIVATE KEY").then(|| text.find(&end).map_or(unended, |at| at + end.len()))
}

fn jwt(text: &str) -> Option<usize> {
    ["eyJ", ".eyJ", "."]
        .iter()
        .try_fold(0, |len, part| Some(len + token_after(&text[len..], &[part], 10)?))
}

fn url_password(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("://")?;
    let len = run(rest, |byte| !byte.is_ascii_whitespace() && !b"/@".contains(&byte));
    let (_, password) = rest[..len].split_once(':')?;
    (rest[len..].starts_with('@') && !password.is_empty() && !is_variable(password))
        .then_some(3 + len)
}

fn assignment(text: &str) -> Option<usize> {
    fn strip<'a>(text: &'a str, word: &str) -> Option<&'a str> {
        let (start, rest) = text.split_at_checked(word.len())?;
        start.eq_ignore_ascii_case(word).then_some(rest)
    }
    const TWO_WORDS: [(&str, &str); 5] = [
        ("api", "key"),
        ("access", "token"),
        ("auth", "token"),
        ("secret", "key"),
        ("secret", "access_key"),
    ];
    let one_word =
        || ["password", "passwd", "pwd", "secret"].iter().find_map(|word| strip(text, word));
    let two_words = || {
        TWO_WORDS.iter().find_map(|(first, second)| {
            let rest = strip(text, first)?;
            strip(rest.strip_prefix(['_', '-']).unwrap_or(rest), second)
        })
    };
    let rest = two_words().or_else(one_word)?.trim_start_matches(['"', '\'', ' ']);
    Some(text.len() - rest.len() + assigned(rest)?)
}

/// `DB_PASS=…`. Only capitals and no spaces, or `first_pass = compile()` would be one.
fn variable(text: &str) -> Option<usize> {
    let len = run(text, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    let (name, rest) = text.split_at(len);
    (rest.starts_with('=') && is_secret_name(name)).then(|| Some(len + assigned(rest)?))?
}

/// The length of the sign and the value that start `rest`.
fn assigned(rest: &str) -> Option<usize> {
    let value = rest.strip_prefix([':', '='])?.trim_start_matches([' ', '\t']);
    let value = value.strip_prefix(['"', '\'']).unwrap_or(value);
    let value_len = run(value, |byte| !byte.is_ascii_whitespace());
    // Stars are what is left of a value that was covered.
    let long_enough = value[..value_len].trim_end_matches(['"', '\'', '*']).chars().count() >= 8;
    (long_enough && !is_variable(value)).then_some(rest.len() - value.len() + value_len)
}

/// `$TOKEN`, `${token}` and `$(pass show x)` are how a command keeps a credential out of its text.
fn is_variable(value: &str) -> bool {
    let Some(rest) = value.strip_prefix('$') else { return false };
    let name = &rest[..run(rest, |byte| byte.is_ascii_alphanumeric() || byte == b'_')];
    rest.starts_with(['{', '('])
        || (name.starts_with(|c: char| c.is_ascii_uppercase()) && name == name.to_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each sample is in two halves, so that this file trips no scanner itself.
    const SAMPLES: [(&str, &str, &str); 14] = [
        ("openai/anthropic-style key", "sk-ant-api03-", "a1b2c3d4e5f6a7b8c9"),
        ("GitHub token", "ghp_", "abcdefghij0123456789"),
        ("AWS access key id", "AKIA", "ABCDEFGHIJ012345"),
        ("Slack token", "xoxb-", "123456-7890"),
        ("Google API key", "AIza", "abcdefghijklmnopqrstuvwxyz012345678"),
        (
            "private key block",
            "-----BEGIN RSA ",
            "PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----",
        ),
        ("JWT", "eyJabcdefghij.", "eyJabcdefghij.abcdefghij"),
        (URL_PASSWORD, "postgres://app:", "hunter2@db"),
        (ASSIGNMENT, "DB_PASSWORD=", "hunter2hunter2"),
        (ASSIGNMENT, "DB_PASS=", "hunter2hunter2"),
        (ASSIGNMENT, "secret_key = ", "hunter2hunter2"),
        (ASSIGNMENT, "AWS_SECRET_ACCESS_KEY=", "hunter2hunter2"),
        (ASSIGNMENT, "NPM_TOKEN=", "hunter2hunter2"),
        (ASSIGNMENT, "\"Api-Key\": \"", "密码密码密码密码"),
    ];

    #[test]
    fn each_kind_is_found_and_masked() {
        for (kind, start, end) in SAMPLES {
            let text = format!("见 {start}{end} here");
            assert_eq!(kinds(&text).collect::<Vec<_>>(), [kind], "{text}");
            let masked = mask(&text);
            assert!(!masked.contains(end) && masked.ends_with(" here"), "{masked}");
            assert_eq!(kinds(&masked).next(), None, "{masked}");
            assert!(!refuse(&text).unwrap_err().to_string().contains(end));
        }
    }

    #[test]
    fn a_providers_example_is_no_credential() {
        let count = |text: &str| providers_own(text).count();
        assert_eq!(
            SAMPLES[..5]
                .iter()
                .map(|(_, start, end)| count(&format!("key = '{start}{end}'")))
                .sum::<usize>(),
            5
        );
        let key = |body: &str| {
            format!("{KEY_OPENING}PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----")
        };
        assert_eq!([key(&"MIIBVg+1".repeat(8)), key("...")].map(|it| count(&it)), [1, 0]);
        assert_eq!(count(&format!("AKIAIOSFODNN7EXAMPLE ghp_{}", "x".repeat(36))), 0);
    }

    #[test]
    fn ordinary_text_passes() {
        for text in [
            "task-0123456789abcdef0123",
            "sk-learn-is-a-long-package-name",
            "AKIAABCDEFGHIJ0123456",
            "https://example.com:8080/a@b",
            "password: short",
            "the secret is out",
            "first_pass = compile(source)",
            "CACHE_KEY=linux-node-22 PASSWORD_FILE=/run/secrets/db",
            "--- PASS: TestSomethingLong",
            "API_KEY=$OPENAI_API_KEY ./run",
            "https://ci:${TOKEN}@example.com",
        ] {
            assert_eq!(kinds(text).next(), None, "{text}");
        }
    }
}
