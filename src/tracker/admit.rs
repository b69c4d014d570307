//! The tracker's rules. Above all: no text may pass for an entry, an owner or a section.

use std::collections::BTreeSet;

use super::Tracker;
use super::document::{Block, Key, Part, Revision, Saved, opens_section};
use super::entry::{Entry, State, opens_entry};
use super::event::{Added, Edit, Moved, TrackerEvent};
use super::session::{ACTIVE_MINUTES, Presence, SessionId};
use super::tag::{self, Tag};
use crate::base::error::require;
use crate::base::text;
use crate::base::time::Span;
use crate::journal::Stamp;
use crate::{Error, Result, Role};

pub fn admit(tracker: Option<&Tracker>, event: &TrackerEvent, stamp: &Stamp<'_>) -> Result<()> {
    require!(
        !event.is_observed() || stamp.actor.role == Role::Driver,
        "only contrail itself records this event";
        "use the `contrail inflight` command that does it, or edit the file"
    );
    match (tracker, event) {
        (None, TrackerEvent::TrackerOpened { file }) => {
            require!(file.file_name().is_some(), "a tracker has to be a file"; "name one");
            Ok(())
        }
        (None, _) => Err(Error::refused("there is no such tracker")
            .hint("`contrail inflight init` makes one, and `contrail streams` names its stream")),
        (Some(tracker), event) => tracker.allows(event, stamp),
    }
}

impl Tracker {
    fn allows(&self, event: &TrackerEvent, stamp: &Stamp<'_>) -> Result<()> {
        match event {
            TrackerEvent::TrackerOpened { .. } => {
                Err(Error::refused("the tracker is open already").hint("use another stream"))
            }
            TrackerEvent::FileEdited(edit) => self.allows_edit(edit),
            TrackerEvent::EntryAdded(added) => self.allows_adding(added),
            TrackerEvent::EntrySuperseded { entry, by, session, .. } => {
                let owns = |entry: Entry<'_>| entry.owner().as_ref() == Some(session);
                require!(
                    owns(self.open_entry(entry)?) && owns(self.entry(by)?) && entry != by,
                    "{entry} can be superseded only by another entry of its own session";
                    "take it first, with `contrail inflight take`"
                );
                Ok(())
            }
            TrackerEvent::EntryDone { entry, .. } => self.open_entry(entry).map(drop),
            TrackerEvent::EntryReopened { entry } => self.entry(entry).map(drop),
            TrackerEvent::EntryWaiting { entry, on } => {
                on.as_deref().map_or(Ok(()), check_waiting)?;
                self.entry(entry).map(drop)
            }
            TrackerEvent::EntryPaused { entry, .. } => {
                let is_active = self.entry(entry)?.state() == State::Active;
                require!(is_active, "{entry} is not active"; "only an active entry is paused");
                Ok(())
            }
            TrackerEvent::EntryTaken { entry, from, presence, forced, .. } => {
                let owner = self.open_entry(entry)?.owner();
                require!(owner == *from, "{entry} has another owner by now"; "look at it again");
                owner
                    .filter(|_| !forced)
                    .map_or(Ok(()), |owner| self.allows_taking(entry, &owner, *presence, stamp))
            }
            TrackerEvent::EntryRestored { entry, text, .. } => {
                self.is_free(entry).and_then(|()| check_entry(text))
            }
            TrackerEvent::EntryAudited { entry, text } => {
                self.entry(entry).map(drop).or_else(|_| self.is_free(entry))?;
                check_entry(text)
            }
            TrackerEvent::BlocksArchived { file, blocks } => {
                let is_whole = |Moved { key, text }: &Moved| {
                    let block = self.document.blocks.get(key);
                    block.is_some_and(|it| {
                        it.text == *text && !matches!(it.part, Part::Preamble | Part::Live)
                    })
                };
                require!(blocks.iter().all(is_whole), "the archive would lose text"; "trim again");
                check_archive_name(file)
            }
            TrackerEvent::ArchiveRead { file, .. } => check_archive_name(file),
            TrackerEvent::IdReserved { .. } => Ok(()),
        }
    }

    fn allows_adding(&self, added: &Added) -> Result<()> {
        let Added { entry, time, headline, body, .. } = added;
        check_words(headline, body)?;
        let in_range = |digits: &str, end: u8| {
            digits.len() == 2
                && digits.bytes().all(|b| b.is_ascii_digit())
                && digits.parse().is_ok_and(|n: u8| n < end)
        };
        require!(
            time.split_once(':').is_some_and(|(hour, minute)| in_range(hour, 24) && in_range(minute, 60)),
            "the time is not a time of day"; "write it as HH:MM"
        );
        require!(tag::is_id(&entry.0), "the id is malformed"; "an id is 4 to 12 lower-case hex digits");
        require!(!headline.trim().is_empty(), "the headline is blank"; "say what is open");
        self.is_free(entry).and_then(|()| check_entry(&added.text()))
    }

    /// Taking is a sign of life, so of two sessions that reach for one entry, the second is refused.
    fn allows_taking(
        &self,
        entry: &Key,
        owner: &SessionId,
        presence: Presence,
        stamp: &Stamp<'_>,
    ) -> Result<()> {
        let is_recent = |taken| stamp.at.since(taken) < Span::from_secs(ACTIVE_MINUTES * 60);
        let reason = match presence {
            Presence::Ended => return Ok(()),
            _ if self.taken.get(entry).copied().is_some_and(is_recent) => "has just taken it",
            Presence::Active => "is active",
            _ => return Ok(()),
        };
        Err(Error::conflict(format!("{entry} belongs to session {owner}, which {reason}"))
            .hint("leave it to that session, or take it all the same with --force"))
    }

    /// An edit is legal if the file that it leads to reads back as the same blocks.
    fn allows_edit(&self, edit: &Edit) -> Result<()> {
        let mut edited = Self { latest: None, ..self.clone() };
        edited.take_in(edit);
        let document = &edited.document;
        let is_listed_once = document.order.iter().collect::<BTreeSet<_>>().len()
            == document.blocks.len()
            && document.order.len() == document.blocks.len();
        require!(
            is_listed_once
                && edit.deleted.iter().all(|(key, block)| self.document.blocks.get(key) == Some(block))
                && Saved::parse(&edited.text()).blocks.iter().eq(document.blocks().map(|(_, block)| block)),
            "the edit would not leave a whole file";
            "move the file aside, run the command again, and paste your change into the new file"
        );
        Ok(())
    }

    fn entry(&self, key: &Key) -> Result<Entry<'_>> {
        self.document.entry(key).ok_or_else(|| {
            Error::refused(format!("there is no entry {key}"))
                .hint("`contrail inflight log` lists them")
        })
    }

    fn open_entry(&self, key: &Key) -> Result<Entry<'_>> {
        let entry = self.entry(key)?;
        require!(entry.is_open(), "{key} is done"; "`contrail inflight done --reopen` opens it again");
        Ok(entry)
    }

    fn is_free(&self, key: &Key) -> Result<()> {
        require!(!self.document.blocks.contains_key(key), "{key} is in the tracker"; "use another id");
        Ok(())
    }
}

/// Refuses a new entry's words if they would pass for a tag, another entry or a section.
pub fn check_words(headline: &str, body: &str) -> Result<()> {
    require!(!headline.contains(['\r', '\n']), "the headline has a line break"; "put the rest in the body");
    require!(
        Tag::find(headline).is_none() && !headline.contains("[session "),
        "the headline holds a tag, which would forge an owner or an id";
        "leave out the square brackets; the entry gets its own tag"
    );
    require!(!opens_section(headline.trim_start()), "the headline would open a section"; "leave out the ##");
    require!(
        !body.split(['\r', '\n']).any(opens_block),
        "a line of the body would open another entry or a section";
        "indent that line, or begin it otherwise"
    );
    Ok(())
}

pub fn check_waiting(on: &str) -> Result<()> {
    require!(
        !on.contains(['\r', '\n']) && !opens_block(on.trim_start()) && !on.trim().is_empty(),
        "the text would not stay one line of its entry";
        "give one line that begins with neither a bold date nor ##"
    );
    Ok(())
}

fn opens_block(line: &str) -> bool {
    opens_entry(line) || opens_section(line) || Revision::read(line).is_some()
}

fn check_entry(text: &str) -> Result<()> {
    let block = Block { part: Part::Entry, text: text.into() };
    require!(block.reads_back(), "the text is not one entry"; "date it in this century, and end it with no blank line");
    Ok(())
}

pub fn is_archive_name(name: &str) -> bool {
    name.starts_with("inflight-")
        && name.ends_with(".md")
        && !name.contains(|c| c == '/' || text::is_control(c))
}

fn check_archive_name(name: &str) -> Result<()> {
    require!(is_archive_name(name), "{name:?} is not an archive file's name"; "name it inflight-STAMP.md");
    Ok(())
}
