//! The index of streams that may still need a person. It lives beside their summaries.

use std::collections::BTreeMap;
use std::path::PathBuf;

use redb::ReadableTable;

use crate::journal::integrity::damage::Stored;
use crate::journal::local::Local;
use crate::journal::store::tables::{Bytes, Table, Tables};
use crate::journal::{Machine, StreamId, Typed};
use crate::{Error, ErrorKind, Result};

/// No stream's name begins with it.
const PREFIX: &str = "!";

pub(in crate::journal) fn mark(
    summaries: &mut redb::Table<'_, Bytes, Bytes>,
    stream: &StreamId,
    is_unsettled: bool,
) -> Result<()> {
    let key = format!("{PREFIX}{stream}");
    let was_unsettled = summaries.get(key.as_bytes()).stored()?.is_some();
    match (was_unsettled, is_unsettled) {
        (false, true) => summaries.insert(key.as_bytes(), [].as_slice()).stored().map(drop),
        (true, false) => summaries.remove(key.as_bytes()).stored().map(drop),
        _ => Ok(()),
    }
}

impl<T: Table> Tables<T> {
    pub(in crate::journal) fn is_marked(&self, stream: &StreamId) -> Result<bool> {
        Ok(self.summaries.get(format!("{PREFIX}{stream}").as_bytes()).stored()?.is_some())
    }

    /// `M`'s unsettled streams that are this journal's own, each with its workspace as of today.
    /// Those that are damaged go to `unreadable`, so that one does not hide the rest.
    pub fn unsettled<M: Machine>(
        &self,
        unreadable: &mut BTreeMap<StreamId, Error>,
    ) -> Result<Vec<(Typed<M>, PathBuf)>> {
        let (prefix, mut found) = (format!("{PREFIX}{}/", M::KIND), Vec::new());
        // Without it, a stranger's commands could be taken for the user's own.
        let Some(local) = set_aside(self.local(), Local::stream(), unreadable)? else {
            return Ok(found);
        };
        for row in self.summaries.range(prefix.as_bytes()..).stored()? {
            let key = String::from_utf8_lossy(row.stored()?.0.value()).into_owned();
            if !key.starts_with(&prefix) {
                break;
            }
            let stream = StreamId::stored(&key[PREFIX.len()..]);
            let Some(replica) = set_aside(self.load::<M>(&stream), stream, unreadable)? else {
                continue;
            };
            let place = replica.get().and_then(M::place);
            let workspace =
                place.and_then(|place| Some(local.workspace(replica.stream(), &place)?.to_owned()));
            found.extend(workspace.map(|workspace| (replica, workspace)));
        }
        Ok(found)
    }
}

fn set_aside<T>(
    read: Result<T>,
    stream: StreamId,
    unreadable: &mut BTreeMap<StreamId, Error>,
) -> Result<Option<T>> {
    match read {
        Err(error) if error.kind() == ErrorKind::Damaged => {
            unreadable.insert(stream, error);
            Ok(None)
        }
        read => read.map(Some),
    }
}
