//! Which journal format each flight event needs.

use super::event::FlightEvent;

impl FlightEvent {
    /// The oldest format that has this event with these fields.
    pub fn format(&self) -> u32 {
        1
    }
}
