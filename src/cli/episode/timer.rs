use super::Here;
use crate::base::text;
use crate::cli::Exit;
use crate::episode::live::timers::{self, Schedule, Timer};
use crate::{Result, Timestamp};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the timers, and which are due
    List,
    /// Add a timer, in local time, and print its id
    Add {
        /// What the timer is for
        title: String,
        /// The time of day
        #[arg(long, value_name = "HH:MM")]
        time: String,
        /// Fire once, on this day
        #[arg(long, value_name = "YYYY-MM-DD", conflicts_with = "weekdays")]
        date: Option<String>,
        /// Fire every week on these days
        #[arg(long, value_name = "MON,…", value_delimiter = ',')]
        weekdays: Vec<String>,
        /// More about the timer
        #[arg(long, default_value = "", hide_default_value = true)]
        description: String,
    },
    /// Deal with a timer: a one-off one is removed, and a weekly one waits for its next time
    Done {
        /// The timer's id, such as s1
        id: String,
        /// Remove a weekly timer too
        #[arg(long)]
        remove: bool,
    },
}

impl Command {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let now = Timestamp::now().local();
        match self {
            Self::List => {
                let timers = timers::list(&here.folder.path, now)?;
                match here.format.json {
                    true => here.ui.json(&timers),
                    false => here
                        .ui
                        .table(["ID", "WHEN", "DUE SINCE", "TITLE"], timers.into_iter().map(row)),
                }
                Ok(Exit::DONE)
            }
            Self::Add { title, time, date, weekdays, description } => {
                [&title, &description].into_iter().try_for_each(|text| here.folder.screen(text))?;
                let schedule =
                    Schedule::new(&time, date.as_deref().map(str::parse).transpose()?, &weekdays)?;
                let id = here.folder.exclusively(|folder| {
                    timers::add(folder, &title, &description, &schedule, now)
                })?;
                here.did(&id, &id)
            }
            Self::Done { id, remove } => {
                let is_removed =
                    here.folder.exclusively(|folder| timers::done(folder, &id, remove, now))?;
                here.did(
                    &id,
                    format_args!(
                        "timer {id} {}",
                        if is_removed { "is removed" } else { "waits for its next time" }
                    ),
                )
            }
        }
    }
}

fn row(Timer { id, title, reminder_at, due, .. }: Timer) -> [String; 4] {
    let when = match reminder_at {
        Schedule::Date { time, date } => format!("{date} {time}"),
        Schedule::Weekly { time, weekdays } => format!("{} {time}", weekdays.join(",")),
    };
    [text::one_line(&id), when, due.unwrap_or("-".into()), text::one_line(&title)]
}
