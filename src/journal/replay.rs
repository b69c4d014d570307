//! A stream's state at any past point, from its events alone and with no effects.

use std::collections::BTreeMap;
use std::path::Path;

use super::cache::replica::no_such_stream;
use super::{Cursor, Event, Machine, Projection, Store, StreamId, Typed, View, project};
use crate::base::json::to_pretty_json;
use crate::system::files::{self, Access};
use crate::{Error, Result, Timestamp};

/// A point in a stream's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Point {
    /// Just after the event with this version.
    Version(u64),
    /// Just before the first event that was recorded later than this.
    Time(Timestamp),
}

/// A stream as it was at some point.
#[derive(Debug)]
pub struct Replayed {
    version: u64,
    state: String,
    pub(super) files: Vec<Projection>,
}

impl Replayed {
    /// The version of the last event that it includes.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The state, as JSON.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// The name and the content of each file that the state renders.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.files.iter().filter_map(|file| Some((file.name.as_path(), file.content.as_deref()?)))
    }

    pub(crate) fn write_into(&self, folder: &Path) -> Result<()> {
        files::create_dir(folder, Access::Shared)?;
        project::write(folder, &self.files).map(drop)
    }
}

impl Store {
    /// Folds a stream up to `point`, showing `step` each event and what it changed.
    pub fn replay(
        &self,
        stream: &StreamId,
        point: Option<Point>,
        mut step: impl FnMut(&Event, Vec<String>) -> Result<()>,
    ) -> Result<Replayed> {
        let mut replica = self.kinds.replica(stream)?;
        let mut archived = BTreeMap::new();
        let version = self.read(|view| view.version_at(stream, point))?;
        self.visit(Cursor::Stream(stream.clone(), 0..version), |event| {
            replica.iter_mut().try_for_each(|replica| replica.replay(&event))?;
            let file = replica.as_ref().and_then(|replica| replica.state.archived_file());
            archived.extend(file.map(|file| (file.name.clone(), file)));
            step(&event, replica.iter().flat_map(|replica| replica.state.changes()).collect())
        })?;
        Ok(match replica {
            Some(replica) => {
                let files =
                    replica.state.render().into_iter().chain(archived.into_values()).collect();
                Replayed { version, state: replica.state.view(), files }
            }
            None => {
                let state =
                    to_pretty_json(&serde_json::json!({ "stream": stream, "version": version }));
                Replayed { version, state, files: Vec::new() }
            }
        })
    }
}

impl View {
    /// Folds a stream of machine `M` up to `point`, showing `visit` the state after each event.
    pub fn walk<M: Machine>(
        &self,
        stream: &StreamId,
        point: Option<Point>,
        mut visit: impl FnMut(&Event, &M),
    ) -> Result<M> {
        let mut replica = Typed::<M>::new(stream.clone());
        for event in self.stream_after(stream, 0)?.take(self.version_at(stream, point)? as usize) {
            let event = event?;
            replica.replay(&event)?;
            visit(&event, replica.state()?);
        }
        replica.state.ok_or_else(|| no_such_stream(stream))
    }

    /// The version that a stream had at `point`; its latest if there is no point.
    pub fn version_at(&self, stream: &StreamId, point: Option<Point>) -> Result<u64> {
        let latest = self.tip(stream)?.ok_or_else(|| no_such_stream(stream))?.version;
        match point {
            None => Ok(latest),
            Some(Point::Version(version)) if (1..=latest).contains(&version) => Ok(version),
            Some(Point::Version(version)) => {
                Err(Error::input(format!("{stream} has no version {version}"))
                    .hint(format!("its versions run from 1 to {latest}")))
            }
            Some(Point::Time(time)) => {
                for event in self.stream_after(stream, 0)? {
                    match event? {
                        event if event.at <= time => {}
                        Event { version: 1, at, .. } => {
                            return Err(Error::input(format!("{stream} had not begun at {time}"))
                                .hint(format!("its first event is from {at}")));
                        }
                        event => return Ok(event.version - 1),
                    }
                }
                Ok(latest)
            }
        }
    }
}
