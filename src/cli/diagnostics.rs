//! Sends `tracing` to stderr: warnings always, more with `-v` or `RUST_LOG`.

use std::fmt::{self, Write};

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::context::variable;
use super::ui::{self, ATTENTION, DIM};

pub fn install(verbosity: u8) {
    let level = [Level::WARN, Level::DEBUG, Level::TRACE][usize::from(verbosity.min(2))];
    let from_variable =
        variable("RUST_LOG").filter(|_| verbosity == 0).and_then(|filter| filter.parse().ok());
    let ours = Targets::new().with_target("contrail", level);
    let filter = match from_variable {
        // A filter that was set for another program must not silence this one's warnings.
        Some::<Targets>(filter) if filter.default_level().is_some() => filter,
        Some(filter) => ours.with_targets(filter),
        None => ours,
    };
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(filter).with(Stderr),
    );
}

/// Prints through [`ui`], since diagnostics quote users' text too.
struct Stderr;

impl<S: Subscriber> Layer<S> for Stderr {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        match (*event.metadata().level(), event.metadata().target()) {
            (Level::ERROR | Level::WARN, _) => ui::remark(ATTENTION, "warning: ", line),
            (level, target) => ui::remark(DIM, format_args!("{level} {target}: "), line),
        }
    }
}
