//! Moves events in and out: batches, exports, imports, backups and recovery.

mod backup;
pub(super) mod batch;
mod carve;
pub(super) mod export;
pub(super) mod import;
mod recover;
