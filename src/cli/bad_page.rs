//! redb trusts the pages that it reads, and panics on some damaged ones.

use std::panic;
use std::path::Path;

use crate::cli::{Exit, Ui};
use crate::journal::unreadable_page;

/// From now on, a panic inside redb ends the program as damage does.
///
/// It exits on the spot, which the journal survives like any kill. Unwinding would run redb's
/// destructors over the same pages, and a second panic aborts.
pub fn report_as_damage() {
    let report_bug = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let source = Path::new(panic.location().map_or("", |location| location.file()));
        if !source.iter().any(|folder| folder.as_encoded_bytes().starts_with(b"redb-")) {
            return report_bug(panic);
        }
        tracing::debug!("{panic}");
        let error = unreadable_page();
        Ui::new().error(&error);
        std::process::exit(Exit::from(&error).0.into());
    }));
}
