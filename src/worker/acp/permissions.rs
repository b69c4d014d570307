//! Which of an agent's requests are granted: work on files in its folder, and what a rule allows.
//!
//! A rule is a kind of tool, such as `fetch`, or a kind and a pattern, such as `execute(cargo *)`.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use agent_client_protocol_schema::v1::{
    Diff, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
};
use serde_json::Value;

use crate::base::text;
use crate::{Error, Result};

const EXECUTE: &str = "execute";
const FILE_KINDS: [&str; 5] = ["read", "search", "edit", "delete", "move"];
const OTHER_KINDS: [&str; 5] = [EXECUTE, "fetch", "think", "switch_mode", "other"];

/// A tool call, from all the updates about it so far.
#[derive(Default)]
pub struct ToolCall {
    kind: Option<String>,
    title: String,
    /// The command or the URL, where the agent gives one apart from the title.
    input: Option<String>,
    pub paths: Vec<String>,
}

impl ToolCall {
    pub fn update(&mut self, ToolCallUpdate { fields, .. }: &ToolCallUpdate) {
        let text = |value: &Value| value.as_str().map(String::from);
        let input = fields.raw_input.as_ref().unwrap_or(&Value::Null);
        let words = input["command"].as_array().map(|words| {
            let words = words.iter().map(|word| text::shell_word(text(word).unwrap_or_default()));
            words.collect::<Vec<_>>().join(" ")
        });
        self.kind = text(&serde_json::json!(fields.kind)).or(self.kind.take());
        self.title = fields.title.clone().unwrap_or(std::mem::take(&mut self.title));
        self.input =
            text(&input["command"]).or(words).or(text(&input["url"])).or(self.input.take());
        let places = fields
            .locations
            .iter()
            .flatten()
            .map(|it| &it.path)
            .chain(diffs(fields).map(|it| &it.path));
        self.paths.extend(places.map(|path| path.display().to_string()));
        self.paths.sort();
        self.paths.dedup();
    }

    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("other")
    }

    /// What the request is about: a file, a command or a URL.
    pub fn subject(&self) -> &str {
        let file = self.paths.first().filter(|_| FILE_KINDS.contains(&self.kind()));
        file.or(self.input.as_ref()).unwrap_or(&self.title)
    }
}

pub fn is_over(update: &ToolCallUpdate) -> bool {
    matches!(update.fields.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed))
}

pub fn diffs(fields: &ToolCallUpdateFields) -> impl Iterator<Item = &Diff> {
    fields
        .content
        .iter()
        .flatten()
        .filter_map(|it| if let ToolCallContent::Diff(diff) = it { Some(diff) } else { None })
}

impl fmt::Display for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subject() {
            "" => f.write_str(self.kind()),
            subject => write!(f, "{}: {subject}", self.kind()),
        }
    }
}

/// A rule's kind and pattern. `Bash` is Claude Code's name for `execute`, so one rule serves both.
fn parse(rule: &str) -> (String, &str) {
    let parts = rule.trim().strip_suffix(')').and_then(|rule| rule.split_once('('));
    let (kind, pattern) = parts.unwrap_or((rule.trim(), "*"));
    (kind.to_lowercase().replace("bash", EXECUTE), pattern)
}

pub fn check_rule(rule: &str) -> Result<()> {
    let kinds = [FILE_KINDS, OTHER_KINDS].concat();
    if kinds.contains(&parse(rule).0.as_str()) {
        return Ok(());
    }
    Err(Error::input(format!("{rule:?} is not a rule for an ACP agent"))
        .hint(format!("give KIND or 'KIND(PATTERN)'; the kinds are {}", text::list(kinds))))
}

pub fn allow(rules: &[String], call: &ToolCall, folder: &Path) -> bool {
    let rules = rules.iter().map(|rule| parse(rule));
    let patterns: Vec<&str> = rules.filter(|it| it.0 == call.kind()).map(|it| it.1).collect();
    let is_named = |subject: &str| patterns.iter().any(|pattern| matches(pattern, subject));
    match call.kind() {
        "think" => true,
        _ if patterns.contains(&"*") => true,
        EXECUTE if patterns.contains(&text::one_line(call.subject()).as_str()) => {
            !call.subject().trim().contains('\n')
        }
        EXECUTE => commands_in(call.subject()).is_some_and(|all| all.iter().all(|it| is_named(it))),
        kind if FILE_KINDS.contains(&kind) => {
            // Git runs what its folder names, and no check would see that.
            let is_own = |file: &Path| {
                let inside = file.strip_prefix(folder);
                inside.is_ok_and(|it| !it.iter().any(|part| part.eq_ignore_ascii_case(".git")))
            };
            let is_allowed = |file: PathBuf| is_own(&file) || is_named(&file.to_string_lossy());
            let mut files = call.paths.iter().map(|path| resolved(&folder.join(path)));
            !call.paths.is_empty() && files.all(|file| file.is_some_and(is_allowed))
        }
        _ => is_named(call.subject()),
    }
}

/// The narrowest rules that allow a call which was denied.
pub fn rules_for(kind: &str, subject: &str) -> Vec<String> {
    let rule = |pattern: &str| format!("{kind}({pattern})");
    match commands_in(subject).filter(|_| kind == EXECUTE) {
        Some(commands) => {
            let programs = commands.iter().filter_map(|it| it.split_whitespace().next());
            programs.map(|program| rule(&format!("{program} *"))).collect()
        }
        None if subject.is_empty() => vec![kind.into()],
        None if FILE_KINDS.contains(&kind) && !subject.starts_with('/') => vec![kind.into()],
        None => vec![rule(&text::one_line(subject))],
    }
}

/// A pattern is the whole text, or its start and a `*`. `make *` takes `make` alone too.
fn matches(pattern: &str, subject: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => subject.starts_with(start) || start.strip_suffix(' ') == Some(subject),
        None => pattern == subject,
    }
}

/// Each command in a line of shell. `None` if the line could also run or write something else.
///
/// Quotes are not read, so a line may be cut in too many places and never in too few.
fn commands_in(line: &str) -> Option<Vec<String>> {
    let line = line.replace(" 2>&1 ", " ");
    let line = line.strip_suffix(" 2>&1").unwrap_or(&line);
    let commands = line.split([';', '&', '|', '\n']).map(str::trim).filter(|it| !it.is_empty());
    let commands: Vec<String> = commands.map(String::from).collect();
    (!commands.is_empty() && !line.contains(['`', '(', '<', '>'])).then_some(commands)
}

/// Where a file that may not exist yet really is, if that can be told.
fn resolved(file: &Path) -> Option<PathBuf> {
    let present = file.ancestors().find(|it| it.symlink_metadata().is_ok())?;
    let rest = file.strip_prefix(present).ok()?;
    let is_plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
    Some(present.canonicalize().ok().filter(|_| is_plain)?.iter().chain(rest).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(update: &Value) -> ToolCall {
        let mut call = ToolCall::default();
        let mut update = update.clone();
        update["toolCallId"] = json!("1");
        call.update(&serde_json::from_value(update).unwrap());
        call
    }

    #[test]
    fn every_command_in_a_line_needs_a_rule_and_the_advice_is_enough() {
        let rules = ["execute(cargo *)".to_owned(), "Bash(ls)".into()];
        let allows = |rules: &[String], line| {
            allow(rules, &call(&json!({"kind": "execute", "title": line})), "/".as_ref())
        };
        for line in ["cargo", "cargo test 2>&1 | cargo fmt && ls"] {
            assert!(allows(&rules, line), "{line}");
        }
        for line in
            ["cargox", "ls -l", "cargo a; rm b", "cargo $(rm b)", "cargo a > b", "cargo\nrm"]
        {
            assert!(!allows(&rules, line), "{line}");
            assert!(allows(&rules_for(EXECUTE, line), line), "{line}");
        }
    }

    #[test]
    fn files_are_its_own_only_inside_its_folder() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let folder = root.join("leg");
        std::fs::create_dir(&folder).unwrap();
        std::os::unix::fs::symlink(&root, folder.join("link")).unwrap();
        let allows = |rules: &[String], path| {
            allow(rules, &call(&json!({"kind": "edit", "locations": [{"path": path}]})), &folder)
        };
        assert!(allows(&[], "new/file"));
        for path in ["../file", "new/../../file", "link/file", ".git/config"] {
            assert!(!allows(&[], path), "{path}");
        }
        assert!(allows(&[format!("edit({}/*)", root.display())], "../file"));
        assert!(!allow(&[], &call(&json!({"kind": "edit", "title": "Somewhere"})), &folder));
    }
}
