//! What happens next: what starts, who does it, what it may spend, and when it lands.

pub mod dispatcher;
pub mod next;
pub mod queue;
pub mod repair;
pub mod spending;
pub mod workers;
