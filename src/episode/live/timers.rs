//! Timers. The harness fires one only in its exact minute; here it stays due until it is delivered.

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::gist;
use super::lists::{change_list, new_item, next_id};
use crate::base::parse::Record;
use crate::base::time::{Day, WallClock};
use crate::episode::packet::Reminder;
use crate::system::input::{self};
use crate::{Error, Result};

const FILE: &str = "scheduled_tasks.json";
const DELIVERED: &str = "Runtime/scheduled_delivered.json";
const MINUTE: &str = "%Y-%m-%dT%H:%M";

/// When a timer fires, in local time.
#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Schedule {
    Date { time: String, date: Day },
    Weekly { time: String, weekdays: Vec<String> },
}

#[derive(Serialize)]
pub struct Timer {
    pub id: String,
    pub title: String,
    pub reminder_at: Schedule,
    /// The timer's latest minute, if that has come and has not been delivered.
    pub due: Option<String>,
    #[serde(skip)]
    latest: Option<WallClock>,
}

impl Schedule {
    /// A one-off timer if there is a `date`, else a weekly one.
    pub fn new(time: &str, date: Option<Day>, weekdays: &[String]) -> Result<Self> {
        const WEEKDAYS: [&str; 7] = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];
        let time = crate::Timestamp::EPOCH.universal().day().at(time).map(|at| at.format("%H:%M"));
        let time = time.ok_or_else(|| {
            Error::input("the time is not a time of day").hint("write it as 09:00")
        })?;
        let weekdays: Vec<String> = weekdays
            .iter()
            .map(|day| crate::base::text::first(day.trim(), 3).to_uppercase())
            .collect();
        match date {
            Some(date) => Ok(Self::Date { time, date }),
            None if !weekdays.is_empty()
                && weekdays.iter().all(|day| WEEKDAYS.contains(&day.as_str())) =>
            {
                Ok(Self::Weekly { time, weekdays })
            }
            None => Err(Error::input("a timer needs a date or weekdays")
                .hint("give a date as 2027-01-02, or weekdays from MON to SUN")),
        }
    }

    /// The last time that it fired, or should have.
    fn latest(&self, now: WallClock) -> Option<WallClock> {
        match self {
            Self::Date { time, date } => date.at(time).filter(|at| *at <= now),
            Self::Weekly { time, weekdays } => {
                let days = now
                    .day()
                    .and_earlier()
                    .take(8)
                    .filter(|day| weekdays.contains(&day.format("%a").to_uppercase()));
                days.filter_map(|day| day.at(time)).find(|at| *at <= now)
            }
        }
    }
}

pub fn list(folder: &Path, now: WallClock) -> Result<Vec<Timer>> {
    let delivered: Vec<String> = input::read_typed(&folder.join(DELIVERED))?.unwrap_or_default();
    let read = |item: &Record| {
        let id = item.text("id")?.ok_or_else(|| Error::input("it has no id"))?;
        let when: Record = item.get("reminder_at")?.unwrap_or_default();
        let is_weekly = when.text("kind")?.is_some_and(|kind| kind.eq_ignore_ascii_case("weekly"));
        let date =
            when.text("date")?.filter(|_| !is_weekly).map(|date| date.parse()).transpose()?;
        let weekdays: Vec<String> = when.get("weekdays")?.unwrap_or_default();
        let reminder_at = Schedule::new(&when.text("time")?.unwrap_or_default(), date, &weekdays)?;
        // A weekly timer has missed nothing from before it was set.
        let since = item.text("created_at")?.filter(|_| date.is_none());
        let latest = reminder_at.latest(now).filter(|at| Some(at.format(MINUTE)) >= since);
        let due = latest
            .map(|at| at.format(MINUTE))
            .filter(|due| !delivered.contains(&format!("{id}@{due}")));
        Result::<_>::Ok(Timer {
            title: item.text("title")?.unwrap_or_default(),
            id,
            reminder_at,
            due,
            latest,
        })
    };
    let items: Vec<Record> = input::read_typed(&folder.join(FILE))?.unwrap_or_default();
    let timers = items.iter().zip(1..).filter_map(|(item, n)| {
        read(item)
            .inspect_err(|error| tracing::warn!("{FILE}: timer {n} is left out: {error}"))
            .ok()
    });
    Ok(timers.collect())
}

/// The timers that a planner has yet to hear of.
pub(super) fn reminders(
    folder: &Path,
    now: WallClock,
    last_heartbeat: Option<WallClock>,
) -> Result<Vec<Reminder>> {
    // The harness marks a timer delivered as it wakes the agent, which is before any planner has seen it.
    let woken: Vec<String> = input::read_typed(&folder.join("Runtime/due_reminders.json"))
        .ok()
        .flatten()
        .unwrap_or_default();
    let reminder = |Timer { id, title, due, latest, .. }| {
        let just_fired = latest.filter(|at| woken.contains(&id) && Some(*at) > last_heartbeat);
        Some(Reminder {
            due: due.or(just_fired.map(|at| at.format(MINUTE)))?,
            title: gist(&title),
            id,
        })
    };
    Ok(list(folder, now)?.into_iter().filter_map(reminder).collect())
}

/// Adds a timer, and gives its id.
pub fn add(
    folder: &Path,
    title: &str,
    description: &str,
    schedule: &Schedule,
    now: WallClock,
) -> Result<String> {
    change_list(&folder.join(FILE), |list| {
        let id = next_id(list, 's');
        let mut item = new_item(&id, title, description)?;
        item.set("subtasks", &json!([]));
        item.set("reminder_at", schedule);
        item.set("created_at", &now.format(MINUTE));
        list.push(item);
        Ok(id)
    })
}

/// Deals with a timer. A one-off one is removed, and a weekly one too if `for_good`. Says whether it was.
pub fn done(folder: &Path, id: &str, for_good: bool, now: WallClock) -> Result<bool> {
    let timer =
        list(folder, now)?.into_iter().find(|timer| timer.id.eq_ignore_ascii_case(id.trim()));
    let Timer { id, reminder_at, due, .. } = timer.ok_or_else(|| {
        Error::not_found(format!("there is no timer {id:?}"))
            .hint("`contrail episode timer list` names them")
    })?;
    if !for_good && matches!(reminder_at, Schedule::Weekly { .. }) {
        return due
            .map_or(Ok(()), |due| mark_delivered(folder, &format!("{id}@{due}")))
            .map(|()| false);
    }
    change_list(&folder.join(FILE), |list: &mut Vec<Record>| {
        list.retain(|item| item.text("id").ok().flatten().as_ref() != Some(&id));
        Ok(true)
    })
}

pub(super) fn mark_delivered(folder: &Path, occurrence: &str) -> Result<()> {
    change_list(&folder.join(DELIVERED), |delivered: &mut Vec<String>| {
        if !delivered.iter().any(|it| it == occurrence) {
            delivered.push(occurrence.into());
        }
        Ok(())
    })
}
