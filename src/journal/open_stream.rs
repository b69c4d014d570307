//! One machine's stream, open for use: finding it, following it and writing to it.

use super::{Author, Editor, Machine, Store, StreamId, Tx, Typed, warn_if_unwritten};
use crate::Result;
use crate::base::text;

/// A stream's state, and the journal that it comes from. Every machine writes through this.
pub struct OpenStream<'s, M: Machine> {
    store: &'s Store,
    replica: Typed<M>,
}

impl<'s, M: Machine> OpenStream<'s, M> {
    /// A stream that has yet to begin, under a new name that starts with `about`.
    pub fn fresh(store: &'s Store, about: &str) -> Self {
        Self { store, replica: Typed::new(StreamId::fresh(M::KIND, about)) }
    }

    pub fn load(store: &'s Store, stream: &StreamId) -> Result<Self> {
        Ok(Self { store, replica: store.read(|view| view.load(stream))? })
    }

    /// The newest stream of this journal's own that was named after `about`, and that `is_it` picks.
    pub fn find(
        store: &'s Store,
        about: &str,
        is_it: impl Fn(&M::Summary) -> bool,
    ) -> Result<Option<Self>> {
        store.read(|view| {
            let named = view.summaries::<M>(&format!("{}-", text::slug(about)))?;
            let local = view.local()?;
            let found =
                named.iter().rfind(|it| is_it(&it.summary) && !local.is_foreign(&it.stream));
            found.map(|it| Ok(Self { store, replica: view.load(&it.stream)? })).transpose()
        })
    }

    /// What [`find`](Self::find) gives, or else a [`fresh`](Self::fresh) stream.
    pub fn find_or_fresh(
        store: &'s Store,
        about: &str,
        is_it: impl Fn(&M::Summary) -> bool,
    ) -> Result<Self> {
        Ok(Self::find(store, about, is_it)?.unwrap_or_else(|| Self::fresh(store, about)))
    }

    pub fn stream(&self) -> &StreamId {
        self.replica.stream()
    }

    /// The state as it was last seen, if the stream has begun. After an error, use [`state`](Self::state).
    pub fn get(&self) -> Option<&M> {
        self.replica.get()
    }

    /// The state, unless a failure has left it different from the journal's.
    pub fn state(&self) -> Result<&M> {
        self.replica.state()
    }

    /// A number that changes with each redaction. Whatever was made from an earlier state may hold the secret.
    pub fn redactions(&self) -> u64 {
        self.replica.redacted_at
    }

    /// Takes in what other processes have recorded.
    pub fn catch_up(&mut self) -> Result<()> {
        self.store.read(|view| self.replica.catch_up(view))
    }

    /// Catches up. A stream that has yet to begin gives way to the one that `locate` finds, which
    /// another process began.
    pub fn follow(&mut self, locate: impl Fn() -> Result<Option<StreamId>>) -> Result<()> {
        if self.get().is_none() {
            let Some(stream) = locate()? else { return Ok(()) };
            self.replica = Typed::new(stream);
        }
        self.catch_up()
    }

    /// [`follow`](Self::follow), for a caller that holds the lock that guards beginning the stream.
    /// If there is no state after this, no commit that was cut short can still bring one.
    pub fn follow_locked(&mut self, locate: impl Fn() -> Result<Option<StreamId>>) -> Result<()> {
        self.follow(&locate)?;
        if self.get().is_some() {
            return Ok(());
        }
        self.store.resolve_pending_commit()?;
        self.follow(locate)
    }

    /// Records events, all or none.
    pub fn record(
        &mut self,
        author: &Author,
        events: impl IntoIterator<Item = M::Event>,
    ) -> Result<()> {
        self.write(|stream| events.into_iter().try_for_each(|event| stream.record(author, event)))
    }

    /// One transaction, in which `edit` sees the latest state and records events, all or none.
    pub fn write<T>(
        &mut self,
        edit: impl FnOnce(&mut Editor<'_, '_, M>) -> Result<T>,
    ) -> Result<T> {
        let written = self.store.write(|tx| self.edit_in(tx, edit));
        // The state may hold events that did not commit. If they cannot be taken back now, the next
        // read or write does that, and the caller has more use for the first error than for this.
        self.replica.was_stored |= written.is_ok() && self.get().is_some();
        if written.is_err()
            && let Err(error) = self.catch_up()
        {
            self.replica.is_stale = true;
            tracing::debug!(%error, "cannot catch up after a failed write");
        }
        written
    }

    /// This stream's part in a transaction over several. If that fails, catch up or drop this.
    pub fn edit_in<T>(
        &mut self,
        tx: &mut Tx<'_>,
        edit: impl FnOnce(&mut Editor<'_, '_, M>) -> Result<T>,
    ) -> Result<T> {
        tx.tables.local()?.refuse_foreign(self.stream())?;
        tx.edit(&mut self.replica, edit)
    }

    /// Brings the stream's files level with the journal.
    pub fn project(&mut self) -> Result<()> {
        self.store.project(&mut self.replica)
    }

    /// [`project`](Self::project), after a commit.
    pub fn project_or_warn(&mut self) {
        warn_if_unwritten(self.project());
    }
}
