//! From surveys of repositories to what an audit reports, and to the events that it records.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::entry::{self, Audited, UNPROVEN};
use super::maker::{Recorder, Standing, maker};
use super::work::{self, Branch, Owed, Spelling, Topic, masked, shown};
use crate::Result;
use crate::base::time::WallClock;
use crate::tracker::document::{Key, TrackerDocument};
use crate::tracker::entry::Entry;
use crate::tracker::event::TrackerEvent;
use crate::tracker::session::{Presence, SessionId};

/// What was found in one repository.
pub struct Survey {
    pub repo: PathBuf,
    /// The repository's path, from `~` if it is in the home folder.
    pub name: String,
    pub recorders: Vec<Recorder>,
    pub outcome: Outcome,
}

pub enum Outcome {
    Inspected {
        owed: Vec<Owed>,
        /// Unpushed branches whose changes are on the default branch all the same.
        landed: Vec<Branch>,
        has_remote: bool,
    },
    Ignored,
    /// Time ran out first.
    Pending,
    Failed(String),
}

pub struct Audit {
    pub surveys: Vec<Survey>,
    pub now: WallClock,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub catch_up: Vec<Listed>,
    pub in_use: Vec<Listed>,
    pub waiting: Vec<Listed>,
    pub pending: Vec<String>,
    pub ignored: Vec<String>,
    pub unowned: Vec<Listed>,
    pub unattributed: Vec<Listed>,
    pub already_on_default: Vec<Listed>,
    pub notes: Vec<String>,
    pub clean: Vec<String>,
    pub errors: Vec<String>,
    /// The entries that have nothing left.
    pub resolved: Vec<String>,
    pub truncated: bool,
    /// `None` in a dry run.
    pub written: Option<Written>,
}

#[derive(Serialize)]
pub struct Listed {
    pub session: Option<SessionId>,
    pub repo: String,
    pub findings: Vec<String>,
    pub status: Option<Presence>,
}

#[derive(Default, Serialize)]
pub struct Written {
    pub added: usize,
    pub updated: usize,
    pub done: usize,
    pub unchanged: usize,
}

impl Audit {
    /// The report as if the events were recorded. `departed` finds an entry that has left `document`.
    pub fn plan(
        &self,
        document: &TrackerDocument,
        mut departed: impl FnMut(&str) -> Result<Option<String>>,
    ) -> Result<(Report, Vec<TrackerEvent>)> {
        let (mut report, mut written, mut events) = (Report::default(), Written::default(), vec![]);
        let mut renewed = BTreeSet::new();
        for survey in &self.surveys {
            survey.list(&mut report);
            for (session, departure) in survey.debtors() {
                let id = entry::id(session, &survey.repo);
                let live = document.entries().find(|(key, it)| key.0 == id || it.id() == Some(&id));
                let (key, text) = match live {
                    Some((key, entry)) => (key.clone(), Some(entry.0.to_owned())),
                    None => (Key(id.clone()), departed(&id)?),
                };
                let text = text.unwrap_or_else(|| {
                    entry::blank(session, &survey.repo, &survey.name, &departure, self.now)
                });
                // An entry that no longer reads as an audit's has become a person's own.
                let text = Audited::read(Entry(&text)).and_then(|audited| {
                    audited.renewed(&survey.findings_for(audited), &departure, self.now)
                });
                *match (&text, live) {
                    (None, _) => &mut written.unchanged,
                    (Some(_), Some(_)) => &mut written.updated,
                    (Some(_), None) => &mut written.added,
                } += 1;
                events.extend(
                    text.map(|text| TrackerEvent::EntryAudited { entry: key.clone(), text }),
                );
                renewed.insert(key);
            }
        }
        for (key, entry) in
            document.entries().filter(|(key, it)| it.is_open() && !renewed.contains(key))
        {
            let Some(audited) = Audited::read(entry) else { continue };
            let findings = match self.survey_for(audited).map(|survey| (survey, &survey.outcome)) {
                Some((survey, Outcome::Inspected { .. })) => survey.findings_for(audited),
                Some((_, Outcome::Ignored)) => Vec::new(),
                Some(_) => continue,
                None => {
                    let name = entry.name();
                    report.notes.push(format!("{name} stays open: its repository cannot be found"));
                    continue;
                }
            };
            let rewrite = |text| TrackerEvent::EntryAudited { entry: key.clone(), text };
            if findings.is_empty() {
                let done = TrackerEvent::EntryDone { entry: key.clone(), date: self.now.day() };
                events.extend([rewrite(audited.emptied()), done]);
                report.resolved.push(entry.label());
                written.done += 1;
            } else if let Some(text) = audited.refreshed(&findings) {
                events.push(rewrite(text));
                written.updated += 1;
            } else {
                written.unchanged += 1;
            }
        }
        Ok((
            Report { written: Some(written), truncated: !report.pending.is_empty(), ..report },
            events,
        ))
    }

    fn survey_for(&self, audited: Audited<'_>) -> Option<&Survey> {
        let at_path = self.surveys.iter().find(|survey| survey.repo == audited.path());
        at_path.or_else(|| self.surveys.iter().find(|survey| survey.debtor_of(audited).is_some()))
    }
}

impl Survey {
    /// The findings for the work whose maker, or lack of one, is `wanted`.
    fn findings(
        &self,
        spell: Spelling,
        wanted: impl Fn(Option<&SessionId>) -> bool,
    ) -> Vec<String> {
        let Outcome::Inspected { owed, .. } = &self.outcome else { return Vec::new() };
        work::findings(owed.iter().filter(|owed| wanted(maker(owed, &self.recorders))), spell)
    }

    fn findings_of(&self, session: &SessionId) -> Vec<String> {
        self.findings(shown, |maker| maker == Some(session))
    }

    /// What an entry should list: its maker's work, and what it lists that may still be there.
    fn findings_for(&self, audited: Audited<'_>) -> Vec<String> {
        let owner = audited.entry.owner();
        let debtor = self.debtor_of(audited).or(owner.as_ref());
        let mut findings = debtor.map(|debtor| self.findings_of(debtor)).unwrap_or_default();
        let topics = audited.topics();
        // Whoever has taken the entry may have carried the work on.
        let carried_on = owner.iter().flat_map(|owner| self.findings_of(owner)).map(|it| (it, ""));
        let unproven =
            self.findings(shown, |maker| maker.is_none()).into_iter().map(|it| (it, UNPROVEN));
        let mut covered: Vec<String> = findings.clone();
        for (finding, remark) in carried_on.chain(unproven) {
            let topic = Topic::of(&finding);
            if topic.is_some_and(|topic| topics.contains(&topic))
                && !covered.iter().any(|it| Topic::of(it) == topic)
            {
                findings.push(format!("{finding}{remark}"));
                covered.push(finding);
            }
        }
        findings
    }

    /// The session for which an entry was first written. Its id outlasts a change of owner.
    fn debtor_of(&self, audited: Audited<'_>) -> Option<&SessionId> {
        let mut sessions = self.recorders.iter().map(|it| &it.session);
        sessions.find(|session| audited.entry.id() == Some(&entry::id(session, &self.repo)))
    }

    fn is_in_use(&self) -> bool {
        self.recorders.iter().any(|it| it.standing == Standing::Active)
    }

    /// The sessions that are due an entry, each with how it went.
    fn debtors(&self) -> impl Iterator<Item = (&SessionId, String)> {
        let is_in_use = self.is_in_use();
        let owing = self.recorders.iter().filter(move |it| !is_in_use && self.owes(it));
        owing.filter_map(|it| Some((&it.session, entry::departure(it.standing)?)))
    }

    fn owes(&self, recorder: &Recorder) -> bool {
        !self.findings_of(&recorder.session).is_empty()
    }

    fn list(&self, report: &mut Report) {
        let repo = masked(&self.repo.to_string_lossy());
        let (owed, landed, has_remote) = match &self.outcome {
            Outcome::Inspected { owed, landed, has_remote } => (owed, landed, has_remote),
            Outcome::Ignored => return report.ignored.push(repo),
            Outcome::Pending => return report.pending.push(repo),
            Outcome::Failed(cause) => return report.errors.push(format!("{repo}: {cause}")),
        };
        let list = |into: &mut Vec<Listed>, recorder: Option<&Recorder>, findings: Vec<String>| {
            let (session, status) =
                recorder.map(|it| (it.session.clone(), it.standing.presence())).unzip();
            if !findings.is_empty() {
                into.push(Listed { session, repo: repo.clone(), findings, status });
            }
        };
        for recorder in &self.recorders {
            let into = match recorder.standing {
                _ if self.is_in_use() => &mut report.in_use,
                Standing::Resting => &mut report.waiting,
                _ => &mut report.catch_up,
            };
            list(
                into,
                Some(recorder),
                self.findings(masked, |maker| maker == Some(&recorder.session)),
            );
        }
        let nobodys =
            if self.recorders.is_empty() { &mut report.unowned } else { &mut report.unattributed };
        list(nobodys, None, self.findings(masked, |maker| maker.is_none()));
        list(
            &mut report.already_on_default,
            None,
            landed.iter().map(|it| it.spelled(masked)).collect(),
        );
        if !has_remote {
            report.notes.push(format!("{repo} has no remote refs, so its commits are not checked"));
        }
        if owed.is_empty() {
            report.clean.push(repo);
        }
    }
}
