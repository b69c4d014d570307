//! The Hermes backend: its own databases of sessions, opened only to read.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::Paths;
use crate::base::text;
use crate::system::files;
use crate::tracker::session::{SessionId, Sighting};

/// Bounds a walk along parents or children, which a damaged table could make circular.
const GENERATIONS: usize = 1000;

pub struct Hermes(Vec<Profile>);

struct Profile {
    /// `None` for the default one.
    name: Option<String>,
    file: PathBuf,
    database: Connection,
}

struct Row {
    id: SessionId,
    parent: Option<String>,
    sighting: Sighting,
}

impl Hermes {
    /// `None` if Hermes has no database here.
    pub fn open(paths: &Paths) -> Option<Self> {
        let root = paths.hermes.as_ref()?;
        let named =
            files::names_in(&root.join("profiles")).unwrap_or_default().into_iter().map(Some);
        let profiles = [None].into_iter().chain(named).filter_map(|name| {
            let folder =
                name.as_ref().map_or(root.clone(), |name| root.join("profiles").join(name));
            let file = Some(folder.join("state.db")).filter(|file| file.is_file())?;
            let database =
                Connection::open_with_flags(&file, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
            database.busy_timeout(Duration::from_millis(500)).ok()?;
            Some(Profile { name, file, database })
        });
        Some(Self(profiles.collect())).filter(|hermes| !hermes.0.is_empty())
    }

    pub fn sighting(&self, session: &SessionId) -> Option<Sighting> {
        self.0.iter().find_map(|profile| profile.sighting(session))
    }

    /// The first ancestor of a session, which all of its family share.
    pub fn founder(&self, session: &SessionId) -> SessionId {
        let founder = |profile: &Profile| {
            let parent = |row: &Row| profile.rows("id", row.parent.as_ref()?).pop();
            std::iter::successors(profile.rows("id", session.as_str()).pop(), parent)
                .take(GENERATIONS)
                .last()
        };
        self.0.iter().find_map(founder).map_or_else(|| session.clone(), |row| row.id)
    }
}

impl Profile {
    fn sighting(&self, session: &SessionId) -> Option<Sighting> {
        let mut row = self.rows("id", session.as_str()).pop()?;
        let (started_at, title) = (row.sighting.started_at, row.sighting.title.clone());
        let (mut continuations, mut delegates) = (Vec::new(), Vec::new());
        for _ in 0..GENERATIONS {
            let mut children = self.rows("parent_session_id", row.id.as_str());
            let next = children.iter().position(|child| row.is_continued_by(child));
            let next = next.map(|at| children.remove(at));
            delegates.extend(children.into_iter().map(|child| (child.id, child.sighting)));
            let Some(next) = next else { break };
            continuations.push(next.id.clone());
            row = next;
        }
        let title = title.or(row.sighting.title.clone());
        Some(Sighting { started_at, title, continuations, delegates, ..row.sighting })
    }

    /// The sessions whose `column` has this value, oldest first.
    fn rows(&self, column: &str, value: &str) -> Vec<Row> {
        let prepare = |last_activity| {
            self.database.prepare(&format!(
                "SELECT id, parent_session_id, title, started_at, {last_activity}, ended_at, end_reason
                 FROM sessions WHERE {column} = ?1 ORDER BY started_at"
            ))
        };
        // Some versions of Hermes, 0.19 among them, keep only the times of messages.
        let query = prepare("last_activity_at").or_else(|_| {
            prepare("(SELECT max(timestamp) FROM messages WHERE session_id = sessions.id)")
        });
        let rows = query.and_then(|mut query| {
            query.query_map([value], |row| Ok(self.read(row)))?.collect::<Result<Vec<_>, _>>()
        });
        let rows = rows.inspect_err(|cause| tracing::debug!(%cause, "{}", self.file.display()));
        rows.into_iter().flatten().flatten().collect()
    }

    fn read(&self, row: &rusqlite::Row<'_>) -> Option<Row> {
        let id: SessionId = row.get::<_, String>(0).ok()?.parse().ok()?;
        let flag = self.name.as_ref().map(|name| format!("-p {} ", text::shell_word(name)));
        let sighting = Sighting {
            profile: Some(self.name.clone().unwrap_or_else(|| "default".into())),
            title: row.get(2).ok(),
            started_at: row.get(3).ok(),
            last_activity_at: row.get(4).ok(),
            ended_at: row.get(5).ok(),
            end_reason: row.get(6).ok(),
            drill: Some(format!(
                "sqlite3 -readonly -line {} \"SELECT * FROM sessions WHERE id = '{id}'\"",
                text::shell_word(self.file.display())
            )),
            resume: Some(format!("hermes {}--resume {id}", flag.unwrap_or_default())),
            ..Sighting::default()
        };
        Some(Row { id, parent: row.get(1).ok(), sighting })
    }
}

impl Row {
    fn is_continued_by(&self, child: &Self) -> bool {
        const SLACK_SECS: f64 = 1.0;
        let times = child.sighting.started_at.zip(self.sighting.ended_at);
        self.sighting.end_reason.as_deref() == Some("compression")
            && times.is_some_and(|(started, ended)| started >= ended - SLACK_SECS)
    }
}
