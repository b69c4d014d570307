//! Keeps an agent's copy of a login in step with the person's own file.
//!
//! A refresh token serves once. So whichever side renews the login, the other has to get it, or is logged out.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::error::IoContext;
use crate::base::limits;
use crate::system::files::{self, Access};
use crate::system::input;

#[derive(Debug, Serialize, Deserialize)]
pub struct Login {
    pub file: PathBuf,
    pub copy: PathBuf,
    /// A file beyond the agent's reach, which each warden that uses the copy has locked.
    pub users: PathBuf,
}

/// A login that is lent. The last one to be dropped removes the copy.
pub(super) struct Lent<'a> {
    login: &'a Login,
    use_of_it: File,
}

impl Login {
    pub(super) fn lend(&self) -> Result<Lent<'_>> {
        let use_of_it = files::private().open(&self.users).doing("open", &self.users)?;
        use_of_it.lock_shared().doing("lock", &self.users)?;
        self.try_to_sync().map(|()| Lent { login: self, use_of_it })
    }

    fn try_to_sync(&self) -> Result<()> {
        let changed_at = |file: &Path| file.metadata().and_then(|it| it.modified()).ok();
        let both = || {
            (
                input::read_own_file(&self.copy, limits::REPORT_BYTES).ok(),
                fs::read_to_string(&self.file).ok(),
            )
        };
        if matches!(both(), (copy, own) if copy == own) {
            return Ok(());
        }
        let _turn =
            files::lock_file(&self.users.with_added_extension("turn"), Duration::from_secs(5))?;
        let is_renewed = changed_at(&self.copy) >= changed_at(&self.file);
        match both() {
            // The person has logged out.
            (_, None) => files::remove_if_present(&self.copy),
            // An empty copy is one that is being written.
            (Some(copy), _) if is_renewed && copy.is_empty() => Ok(()),
            (Some(copy), _) if is_renewed => {
                files::replace(&files::resolve(&self.file)?, copy.as_bytes(), Access::Private)
            }
            (_, Some(own)) => files::replace(&self.copy, own.as_bytes(), Access::Private),
        }
    }
}

impl Lent<'_> {
    pub fn sync(&self) -> bool {
        self.login
            .try_to_sync()
            .inspect_err(|error| tracing::debug!(%error, "a login is not in step"))
            .is_ok()
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        if self.sync() && self.use_of_it.try_lock().is_ok() {
            let _ = fs::remove_file(&self.login.copy);
        }
    }
}
