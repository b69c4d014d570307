//! The mailbox. It is the harness's too, so lines are only ever appended.

use std::fs::{File, OpenOptions};
use std::io::{BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use super::gist;
use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::base::limits;
use crate::base::parse::Record;
use crate::episode::packet::Mail;
use crate::system::files::{self, Access};
use crate::system::input;
use crate::{Result, Timestamp};

const HUMAN: &str = "human";
const NAMELESS: usize = 20;

/// What each contact has sent since the last message that was read, oldest first.
pub fn unread(folder: &Path) -> Result<Vec<Mail>> {
    let mut unread = Vec::new();
    for name in files::names_in(&folder.join("mailbox"))? {
        let contact =
            name.strip_suffix(".jsonl").filter(|it| *it == HUMAN || it.starts_with("agent."));
        let Some(contact) = contact else { continue };
        let (cursor, mut mail) = (cursor(folder, contact), Vec::new());
        for line in lines(folder, contact)? {
            let id = text(&line, "id");
            if id.is_some() && id == cursor {
                mail.clear();
            } else if let Some(message) = text(&line, "message").filter(|_| is_from(&line, contact))
            {
                mail.push((id, message));
            }
        }
        // No cursor can move past mail with no id, so old mail of that sort must not crowd out the new.
        let mut surplus =
            mail.iter().filter(|(id, _)| id.is_none()).count().saturating_sub(NAMELESS);
        mail.retain(|(id, _)| {
            id.is_some() || surplus.checked_sub(1).map(|left| surplus = left).is_none()
        });
        let pointer = |(id, message): (_, String)| Mail {
            contact: contact.into(),
            file: format!("mailbox/{name}"),
            id,
            summary: gist(&message),
        };
        unread.extend(mail.into_iter().map(pointer));
    }
    Ok(unread)
}

/// Moves a contact's cursor on to `id`, and never back.
pub fn mark_read(folder: &Path, contact: &str, id: &str) -> Result<()> {
    let ids: Vec<String> = lines(folder, contact)?.filter_map(|line| text(&line, "id")).collect();
    let place = |id: &str| ids.iter().position(|known| known == id);
    if place(id) <= cursor(folder, contact).and_then(|cursor| place(&cursor)) {
        return Ok(());
    }
    let pending = folder.join(format!("Runtime/pending_messages/{contact}.json"));
    let flagged =
        input::read_typed::<Record>(&pending).ok().flatten().and_then(|it| text(&it, "mailbox_id"));
    if flagged.and_then(|flagged| place(&flagged)).is_some_and(|flagged| Some(flagged) <= place(id))
    {
        files::remove_if_present(&pending)?;
    }
    let cursors = folder.join("Runtime/mailbox_read_last_id");
    files::create_dir(&cursors, Access::Shared)?;
    files::replace(&cursors.join(contact), id.as_bytes(), Access::Shared)
}

/// Tells the person that `episode` failed, unless the mailbox shows that they have been told.
pub fn tell_human(folder: &Path, episode: &str, task_id: &str, message: &str) -> Result<()> {
    let path = folder.join("mailbox/human.jsonl");
    files::create_dir(&folder.join("mailbox"), Access::Shared)?;
    let file =
        OpenOptions::new().read(true).append(true).create(true).open(&path).doing("open", &path)?;
    let mut file = files::lock(file, &path, Duration::from_secs(limits::LOCK_WAIT_SECS))?;

    let now = Timestamp::now().universal();
    let prefix = now.format("mail.%Y%m%dT%H%M%SZ.");
    let (mut number, mut name) =
        (0, folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
    for line in lines(folder, HUMAN)? {
        if text(&line, "failed_episode").as_deref() == Some(episode) {
            return Ok(());
        }
        let earlier =
            text(&line, "id").and_then(|id| id.strip_prefix(&prefix)?.parse::<u32>().ok());
        number = number.max(earlier.map_or(0, u64::from));
        // The agent goes by whatever the mailbox calls it.
        name = text(&line, if is_from(&line, HUMAN) { "to" } else { "from" }).unwrap_or(name);
    }
    let mut line = Record::default();
    let (id, ts) = (format!("{prefix}{:03}", number + 1), now.format("%FT%TZ"));
    let members = [
        ("id", &*id),
        ("ts", &ts),
        ("from", &name),
        ("to", HUMAN),
        ("task_id", task_id),
        ("message", message),
        ("failed_episode", episode),
    ];
    members.iter().for_each(|(key, value)| line.set(key, value));

    // A line that a crash cut short must not swallow this one.
    let mut last = *b"\n";
    let _ = file.metadata().and_then(|it| file.read_at(&mut last, it.len().saturating_sub(1)));
    let text = format!("{}{}\n", if last == *b"\n" { "" } else { "\n" }, to_json(&line));
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).doing("write", &path)
}

/// The lines that can be read. The first that cannot is named.
fn lines(folder: &Path, contact: &str) -> Result<impl Iterator<Item = Record> + use<>> {
    let path = folder.join(format!("mailbox/{contact}.jsonl"));
    let file = path.is_file().then(|| File::open(&path)).transpose().doing("read", &path)?;
    let lines =
        file.into_iter().flat_map(|file| input::lines(BufReader::new(file), limits::REPORT_BYTES));
    let mut has_warned = false;
    Ok(lines.filter_map(move |(number, line)| {
        let record = line.ok().and_then(|line| serde_json::from_str(&line).ok());
        if record.is_none() && !std::mem::replace(&mut has_warned, true) {
            tracing::warn!(
                "{}: line {number} is not a JSON object in UTF-8; such lines are skipped",
                path.display()
            );
        }
        record
    }))
}

fn cursor(folder: &Path, contact: &str) -> Option<String> {
    let file = folder.join("Runtime/mailbox_read_last_id").join(contact);
    Some(input::read_text(&file, limits::REPORT_BYTES).ok()?.trim().into())
}

fn text(line: &Record, key: &str) -> Option<String> {
    line.text(key).ok().flatten()
}

/// Whether a line came in. Old ones have a `role` where new ones have `from` and `to`.
fn is_from(line: &Record, contact: &str) -> bool {
    let is_contact = |name: String| {
        [contact, contact.trim_start_matches("agent.")]
            .iter()
            .any(|it| name.eq_ignore_ascii_case(it))
    };
    match (text(line, "to"), text(line, "from"), text(line, "role")) {
        (Some(to), ..) => !is_contact(to),
        (None, Some(from), _) => is_contact(from),
        (None, None, role) => {
            !role.is_some_and(|role| ["assistant", "agent"].contains(&role.to_lowercase().as_str()))
        }
    }
}
