//! An audit's entry. The audit owns its date, its remarks and its unticked findings, and no more.

use std::path::Path;

use super::maker::Standing;
use super::work::{Topic, shown};
use crate::base::time::WallClock;
use crate::tracker::decide::sha1_hex;
use crate::tracker::entry::{Entry, State};
use crate::tracker::session::SessionId;
use crate::tracker::tag;

const OPEN_BOX: &str = "- [ ] ";
pub const UNPROVEN: &str = " (still in the repo; maker not provable)";
/// Tells an entry that ran out of findings from one that a person has dismissed.
const CLOSED: &str = "(closed by audit)";
const ENDED: &str = "(session ended ";
const IDLE: &str = "(session idle since ";

#[derive(Clone, Copy)]
pub struct Audited<'a> {
    pub entry: Entry<'a>,
    /// The repository, as the entry's `repo:` line spells it.
    pub repo: &'a str,
}

pub fn id(session: &SessionId, repo: &Path) -> String {
    sha1_hex(&format!("audit|{session}|{}", repo.display()))[..8].into()
}

/// What an entry says of a session that has gone. `None` if it has not.
pub fn departure(standing: Standing) -> Option<String> {
    let (opening, at) = match standing {
        Standing::Ended(at) => (ENDED, at),
        Standing::Stale(at) => (IDLE, at),
        Standing::Active | Standing::Resting => return None,
    };
    Some(format!("{opening}{})", at.format("%m-%d %H:%M")))
}

/// A new entry, with no findings yet. `name` is the repository's path from the home folder.
pub fn blank(
    session: &SessionId,
    repo: &Path,
    name: &str,
    departure: &str,
    now: WallClock,
) -> String {
    let tag = tag::spell(Some(session), Some(&id(session, repo)));
    let (name, repo) = (shown(name), shown(&repo.to_string_lossy()));
    format!("**{} {tag} — audit: {name}: owed work.** {departure}\nrepo: {repo}", stamp(now))
}

fn stamp(now: WallClock) -> String {
    now.format("%Y-%m-%d %H:%M")
}

impl<'a> Audited<'a> {
    pub fn read(entry: Entry<'a>) -> Option<Self> {
        let repo = entry.markers().find_map(|line| line.trim().strip_prefix("repo:"))?.trim();
        entry.head().contains("audit:").then_some(Self { entry, repo })
    }

    /// The repository, unless its name had to be redacted or spelled out.
    pub fn path(self) -> &'a Path {
        Path::new(self.repo.trim_matches('`').trim())
    }

    /// What the entry's findings are about, ticked or not.
    pub fn topics(self) -> Vec<Topic<'a>> {
        self.boxes().filter_map(|item| Topic::of(bare(item))).collect()
    }

    /// The text with these findings. `None` if they are the ones that it has.
    pub fn refreshed(self, findings: &[String]) -> Option<String> {
        let is_back = self.entry.markers().any(|line| line.trim() == CLOSED);
        let (listed, boxes): (Vec<&str>, Vec<&str>) =
            (self.entry.markers().filter_map(finding_in).collect(), self.boxes().collect());
        // A finding that a person has ticked or annotated is theirs, and is not listed again.
        let is_taken_up = |finding: &str| {
            let is_about = |item: &&str| {
                let remark = item.strip_prefix(bare(finding));
                remark.is_some_and(|it| {
                    it.is_empty() || Topic::of(bare(item)).is_none() || it == UNPROVEN
                })
            };
            !is_back && boxes.iter().filter(|item| !listed.contains(item)).any(is_about)
        };
        let new = findings.iter().filter(|it| !listed.contains(&it.as_str()) && !is_taken_up(it));
        let new = new.map(|finding| format!("{OPEN_BOX}{finding}")).collect::<Vec<_>>().join("\n");
        let is_stale = |line: &str| {
            line.trim() == CLOSED
                || finding_in(line).is_some_and(|old| !findings.iter().any(|it| it == old))
        };
        let text = self.entry.rewritten(is_stale, Some(new.as_str()).filter(|it| !it.is_empty()));
        (text != self.entry.0).then_some(text)
    }

    /// [`Self::refreshed`], and also active and dated `now`.
    pub fn renewed(self, findings: &[String], departure: &str, now: WallClock) -> Option<String> {
        let text = Entry(&self.refreshed(findings)?).with_state(State::Active);
        let text = text.replacen(self.entry.stamp(), &stamp(now), 1);
        let earlier = [ENDED, IDLE].into_iter().find_map(|opening| {
            let remark = text[text.find(opening)?..].get(..opening.len() + "MM-DD HH:MM)".len())?;
            let time = remark[opening.len()..].strip_suffix(')')?;
            (!time.contains(char::is_alphabetic)).then_some(remark)
        });
        Some(earlier.map_or_else(|| text.clone(), |earlier| text.replacen(earlier, departure, 1)))
    }

    /// The text once nothing is owed.
    pub fn emptied(self) -> String {
        let is_ours = |line: &str| line.trim() == CLOSED || finding_in(line).is_some();
        self.entry.rewritten(is_ours, Some(CLOSED))
    }

    /// The words after each box, whatever is in the box.
    fn boxes(self) -> impl Iterator<Item = &'a str> {
        self.entry.markers().filter_map(|line| {
            let item = line.trim().strip_prefix(['-', '*'])?.trim_start().strip_prefix('[')?;
            Some(item.get(1..)?.strip_prefix(']')?.trim_start())
        })
    }
}

/// The finding on a line, if the line is as an audit left it.
fn finding_in(line: &str) -> Option<&str> {
    line.trim_end().strip_prefix(OPEN_BOX).filter(|item| Topic::of(bare(item)).is_some())
}

fn bare(finding: &str) -> &str {
    finding.strip_suffix(UNPROVEN).unwrap_or(finding)
}
