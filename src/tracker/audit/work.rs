//! Work that has not left a repository, and the findings that sum it up.

use std::path::PathBuf;

use crate::Timestamp;
use crate::base::{credential, text};

const UNCOMMITTED: &str = "uncommitted: ";
const UNPUSHED: &str = " unpushed commit(s) on ";
const NO_UPSTREAM: &str = " (no upstream)";
const DETACHED: &str = "detached HEAD";

pub struct Owed {
    pub work: Work,
    /// When the work was made, if that can be told.
    pub at: Option<Timestamp>,
}

pub enum Work {
    /// For an untracked folder, `path` is its newest file.
    File {
        path: PathBuf,
        is_tracked: bool,
    },
    Commits {
        on: Branch,
        count: usize,
    },
    Stash,
}

pub enum Branch {
    Named { name: String, has_upstream: bool },
    Detached,
}

/// What a finding is about, whatever its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic<'a> {
    Files,
    Commits(&'a str),
    Stashes,
}

/// How a name is written: [`masked`] in a report, and [`shown`] in an entry.
pub type Spelling = fn(&str) -> String;

impl Branch {
    pub fn spelled(&self, spell: Spelling) -> String {
        match self {
            Self::Named { name, .. } => spell(name),
            Self::Detached => DETACHED.into(),
        }
    }
}

/// One line for the files, one for each branch, and one for the stashes.
pub fn findings<'a>(owed: impl Iterator<Item = &'a Owed>, spell: Spelling) -> Vec<String> {
    let (mut modified, mut untracked, mut stashes, mut branches) = (0, 0, 0_usize, Vec::new());
    for Owed { work, .. } in owed {
        match work {
            Work::File { is_tracked: true, .. } => modified += 1,
            Work::File { is_tracked: false, .. } => untracked += 1,
            Work::Stash => stashes += 1,
            Work::Commits { on, count } => {
                let is_adrift = matches!(on, Branch::Named { has_upstream: false, .. });
                let remark = if is_adrift { NO_UPSTREAM } else { "" };
                branches.push(format!("{count}{UNPUSHED}{}{remark}", on.spelled(spell)));
            }
        }
    }
    let counts = [(modified, "modified"), (untracked, "untracked")].into_iter();
    let counts = text::list(counts.filter(|(n, _)| *n > 0).map(|(n, kind)| format!("{n} {kind}")));
    let files = (!counts.is_empty()).then(|| format!("{UNCOMMITTED}{counts}"));
    let stashes = (stashes > 0).then(|| text::count(stashes, "stash entry"));
    files.into_iter().chain(branches).chain(stashes).collect()
}

impl<'a> Topic<'a> {
    /// `None` unless `line` is a finding and nothing more, so that a person's words are not one.
    pub fn of(line: &'a str) -> Option<Self> {
        let is_number = |word: &str| word.parse::<usize>().is_ok();
        let counts = |text: &str, nouns: [&str; 2]| {
            text.split_once(' ').is_some_and(|(n, noun)| is_number(n) && nouns.contains(&noun))
        };
        if let Some(files) = line.strip_prefix(UNCOMMITTED) {
            let mut parts = files.split(", ");
            return parts.all(|it| counts(it, ["modified", "untracked"])).then_some(Self::Files);
        }
        let Some((count, on)) = line.split_once(UNPUSHED) else {
            return counts(line, ["stash entry", "stash entries"]).then_some(Self::Stashes);
        };
        let on = on.strip_suffix(NO_UPSTREAM).unwrap_or(on);
        // Git allows no space in a name, so any other is where a person's words begin.
        let kinds = credential::masked_kinds(on);
        let bare = kinds.fold(on.to_owned(), |on, kind| on.replace(&redaction(kind), ""));
        let is_branch = on == DETACHED || !bare.trim_matches(['`', ' ']).contains(' ');
        (is_number(count) && is_branch).then_some(Self::Commits(on))
    }
}

/// A branch's or a folder's name on one line, with no credential in it.
pub fn masked(name: &str) -> String {
    let name = text::printable(name).replace('\n', "\\u000a").replace('\t', "\\u0009");
    let redacted = |text: &str| credential::kinds(text).next().map_or(text.into(), redaction);
    // Part by part first, so that as much as possible is left to know it by.
    redacted(&name.split('/').map(redacted).collect::<Vec<_>>().join("/"))
}

/// A [`masked`] name for Markdown.
pub fn shown(name: &str) -> String {
    let is_plain = |part: &str| {
        credential::kinds(part).next().is_some() || part == "~" || text::markdown(part) == part
    };
    let is_plain = !name.contains(text::is_control) && name.split('/').all(is_plain);
    if is_plain { masked(name) } else { text::code_span(&masked(name)) }
}

fn redaction(kind: &str) -> String {
    format!("[redacted: {kind}]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_is_told_from_a_persons_words() {
        let token = format!("ghp_{}", "a1".repeat(12));
        for name in ["main", "a`b", "<b>", &token, &format!("{token}/x"), &format!("_/{token}")] {
            let on = Branch::Named { name: name.into(), has_upstream: false };
            let line =
                findings([Owed { work: Work::Commits { on, count: 2 }, at: None }].iter(), shown);
            assert_eq!(Topic::of(&line[0]), Some(Topic::Commits(&shown(name))));
            assert_eq!(Topic::of(&format!("{}, ask ops", line[0])), None);
        }
        for words in ["uncommitted: the docs", "1 stash entry to keep", "call ops"] {
            assert_eq!(Topic::of(words), None);
        }
    }
}
