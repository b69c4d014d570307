//! Which variables hold secrets, and how a `.env` file gives them.

use crate::base::text;

const SECRET_WORDS: [&str; 3] = ["PASS", "PWD", "PAT"];
/// The words that mark a secret even at the end of a longer word, as in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 6] = ["PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "TOKEN", "APIKEY"];
const KEYS: [&str; 6] = ["API", "ACCESS", "PRIVATE", "SIGNING", "ENCRYPTION", "MASTER"];
const OTHER_KEYS: [&str; 8] =
    ["CACHE", "SORT", "PARTITION", "PRIMARY", "FOREIGN", "PROJECT", "GPG", "OBJECT"];
/// A name that ends in one of these says something about a secret, and does not hold it.
const ABOUT: [&str; 22] = [
    "FILE", "PATH", "DIR", "URL", "URI", "ENDPOINT", "HOST", "ID", "NAME", "USER", "TYPE", "MODE",
    "HEADER", "LIMIT", "LENGTH", "TTL", "EXPIRY", "TIMEOUT", "ENABLED", "COMMAND", "HELPER", "ARN",
];
/// Placeholders, and words that programs print all the time. Covering them would ruin a log.
const COMMON: [&str; 16] = [
    "password",
    "postgres",
    "secret",
    "changeme",
    "example",
    "localhost",
    "default",
    "development",
    "testing",
    "disabled",
    "enabled",
    "success",
    "result",
    "message",
    "content",
    "assistant",
];

/// Bounds that keep the cost of reading a `.env` file linear.
const SIGNS: usize = 16;
const QUOTED_BYTES: usize = 16_384;

/// Whether a variable's name says that its value is secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).filter(|it| !it.is_empty()).collect();
    let is_secret = |word: &&str| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    let is_public = words.iter().any(|word| matches!(*word, "PUBLIC" | "PUBLISHABLE"));
    match words[..] {
        [.., last] if is_public || ABOUT.contains(&last) => false,
        [.., before, "KEY"] if !OTHER_KEYS.contains(&before) => true,
        [.., _, last] if SECRET_WORDS.contains(&last) => true,
        ["PASS"] => true,
        _ => {
            words.iter().any(is_secret)
                || words.windows(2).any(|pair| KEYS.contains(&pair[0]) && pair[1] == "KEY")
        }
    }
}

pub fn holds_secret(name: &str, value: &str) -> bool {
    !secret_parts(name, value).is_empty()
}

/// What is secret in one variable: each line of its value, or the password of a URL.
pub(super) fn secret_parts(name: &str, value: &str) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(password) = url_password(value) {
        let decoded = percent_encoding::percent_decode_str(password).decode_utf8_lossy();
        parts.extend([password.to_owned(), decoded.into_owned()]);
    }
    if is_secret_name(name) {
        // A key's lines are printed apart, and its first and last are the same in every key.
        let lines = value.lines().flat_map(|line| line.split("\\n")).map(str::trim);
        let lines: Vec<&str> = lines.filter(|line| !line.starts_with("-----")).collect();
        let least = if lines.len() > 1 { 16 } else { 0 };
        parts.extend(lines.into_iter().filter(|it| it.len() >= least).map(String::from));
        parts.extend((!value.starts_with("-----")).then(|| value.trim().to_owned()));
    }
    parts.retain(|part| is_distinct(part));
    parts
}

/// Whether finding `value` in a text would mean anything.
fn is_distinct(value: &str) -> bool {
    let least = if value.bytes().all(|byte| byte.is_ascii_digit()) { 8 } else { 6 };
    value.len() >= least
        && !value.contains(text::is_control)
        && !value.contains('\n')
        && !value.starts_with("${")
        && !value.bytes().all(|byte| byte == value.as_bytes()[0])
        && !COMMON.iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split(['/', ' ']).next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// The variables of a `.env` file. Loaders and shells differ on where a value ends, so a name comes
/// once for each reading. Every line is read by itself too, since an open quote may or may not go on.
pub fn read_dotenv(text: &str) -> Vec<(String, String)> {
    let (text, mut variables) = (text::unix_lines(text), Vec::new());
    let mut start = 0;
    for line in text.split('\n') {
        // A line that is commented out has a real value too, but a colon in a comment is prose.
        let is_comment = line.trim_start().starts_with('#');
        let colon = line.find(": ").filter(|at| !is_comment && !line[..*at].contains('='));
        let signs = colon.into_iter().chain(line.match_indices('=').map(|(at, _)| at));
        for (at, is_first) in
            signs.take(SIGNS).zip([true].into_iter().chain(std::iter::repeat(false)))
        {
            let left = if is_first { line[..at].trim_end() } else { &line[..at] };
            let name = left.rsplit([' ', '\t', '#', ';']).next().unwrap_or_default();
            if !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
                continue;
            }
            let value = line[at + 1..].trim_start();
            let onwards = &text[start + line.len() - value.len()..];
            let readings = readings(
                value,
                if is_comment {
                    value
                } else {
                    &onwards[..onwards.floor_char_boundary(QUOTED_BYTES)]
                },
            );
            variables.extend(readings.into_iter().map(|value| (name.to_owned(), value)));
        }
        start += line.len() + 1;
    }
    variables
}

/// What a value may be. It begins `line`, and `onwards` has the later lines too.
fn readings(line: &str, onwards: &str) -> Vec<String> {
    let shell_word = shlex::Shlex::new(line)
        .next()
        .map(|word| word.split(';').next().unwrap_or_default().into());
    let mut readings = Vec::from_iter(shell_word);
    if let Some(written) = quoted(onwards) {
        readings.extend([written.into(), unescaped(written)]);
    }
    match line.chars().next().filter(|it| "\"'`".contains(*it)) {
        // To some, a backslash escapes no quote, and a quote that stays open is passed over.
        Some(quote) if quoted(line).is_none() => {
            readings.extend(line[1..].split(quote).next().map(String::from))
        }
        Some(_) => {}
        None => {
            let before_comment =
                line.split(" #").flat_map(|it| it.split("\t#")).next().unwrap_or_default();
            readings.extend([
                before_comment.trim().into(),
                line.split('#').next().unwrap_or_default().trim().into(),
            ]);
        }
    }
    readings
}

/// What is between the quotes that open `text`.
fn quoted(text: &str) -> Option<&str> {
    let quote = text.bytes().next().filter(|byte| b"\"'`".contains(byte))?;
    let mut is_escaped = false;
    let len = text[1..].bytes().position(|byte| {
        let closes = byte == quote && !is_escaped;
        is_escaped = quote == b'"' && byte == b'\\' && !is_escaped;
        closes
    })?;
    Some(&text[1..=len])
}

fn unescaped(written: &str) -> String {
    let parts = written.split(r"\\").map(|it| it.replace("\\\"", "\"").replace(r"\$", "$"));
    parts.collect::<Vec<_>>().join("\\")
}

#[cfg(test)]
mod tests {
    use super::super::tests::of;
    use super::*;

    #[test]
    fn a_name_says_whether_it_is_secret() {
        let secret = "DB_PASS PGPASSWORD AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE STRIPE_KEY \
                      GH_TOKEN MYSQL_PWD api_key API_KEY_2 client.secret";
        let plain = "PORT PWD OLDPWD KEY MAX_TOKENS TOKEN_LIMIT AWS_ACCESS_KEY_ID PASSWORD_FILE \
                     NEXT_PUBLIC_API_KEY GIT_CONFIG_KEY_0 GIT_ASKPASS CACHE_KEY BYPASS PASS_RATE _";
        for (names, is_secret) in [(secret, true), (plain, false)] {
            names.split(' ').for_each(|name| assert_eq!(is_secret_name(name), is_secret, "{name}"));
        }
    }

    #[test]
    fn every_loaders_reading_is_a_secret() {
        for file in [
            "A_TOKEN=the-value#note",
            "A_TOKEN=the-value\t# note",
            "A_TOKEN: the-value",
            "export A_TOKEN=the-value;",
            "export A=1 A_TOKEN=the-value B=2",
            "DIR=\"C:\\data\\\"\nA_TOKEN=the-value\nB=\"x\"",
            "A='open\nA_TOKEN=the-value\nB='x'",
            "A_TOKEN=the-'value'",
        ] {
            assert_eq!(of(file).mask("<the-value>"), "<*********>", "{file}");
        }
        assert!(of("# Password: required").is_empty());
    }

    #[test]
    fn a_file_gives_its_secrets_and_nothing_else() {
        let secrets = of("A_PASS=one-111 # why\r\n\r\nexport B_TOKEN = 'two # 222'\r\n\
             nonsense\n# OLD_TOKEN=three-33\nPORT=3000\nHOST=db.internal\nC_PASS=postgres\n\
             D_PASS=short\nE_PASS=${A_PASS}\nDATABASE_URL=pg://app:four%40444@db/x\n\
             F_SECRET=\"fi\\\"ve-55\"\nPRIVATE_KEY=\"-----BEGIN X-----\nabcdefghijklmnopqrst=\n==\n\
             -----END X-----\"\nG_PASS=\"six-666\nH_PASS=");
        let values: Vec<&str> = secrets.values().map(|(value, _)| value).collect();
        let expected = [
            "abcdefghijklmnopqrst=",
            "fi\"ve-55",
            "fi\\\"ve-55",
            "four%40444",
            "four@444",
            "one-111",
            "six-666",
            "three-33",
            "two # 222",
        ];
        assert_eq!(values, expected);
    }
}
