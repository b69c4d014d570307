//! Whether the history is whole: hashes, chains, the head, and the words for what is wrong.

pub(super) mod chains;
pub(super) mod damage;
pub(super) mod head_file;
mod kept_files;
mod scan;
mod verify;
