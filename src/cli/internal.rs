//! The jobs for which a flight runs this program again. They touch no journal, and nobody types them.

use std::ffi::OsString;

use super::{Exit, Ui};
use crate::system::confine::warden;
use crate::worker;

/// Does the job, if `arguments` name one.
pub fn run(arguments: &[OsString]) -> Option<Exit> {
    let (job, rest) = arguments.split_first()?;
    let error = match job.to_str()? {
        warden::WARDEN => match warden::run(rest) {
            Ok(code) => return Some(Exit(code)),
            Err(error) => error,
        },
        worker::RELAY => match worker::relay(rest.first()?.as_ref()) {
            Ok(()) => return Some(Exit::DONE),
            Err(error) => error,
        },
        _ => return None,
    };
    Ui::new().error(&error);
    Some(Exit::from(&error))
}
