//! The jobs for which a flight runs this program again. They touch no journal, and nobody types them.

use std::ffi::OsString;

use super::{Exit, Ui};
use crate::worker;

/// Does the job, if `arguments` name one.
pub fn run(arguments: &[OsString]) -> Option<Exit> {
    let (job, rest) = arguments.split_first()?;
    let error = match job.to_str()? {
        worker::CONFINE => worker::enter_confinement(rest),
        worker::RELAY => match worker::relay(rest.first()?.as_ref()) {
            Ok(()) => return Some(Exit::DONE),
            Err(error) => error,
        },
        _ => return None,
    };
    Ui::new().error(&error);
    Some(Exit::from(&error))
}
