//! Todo lists, one file a day. They are the harness's too, so only the member in question changes.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::lists::{change_list, new_item, next_id};
use crate::base::parse::Record;
use crate::base::text;
use crate::base::time::Day;
use crate::episode::event::TodoRef;
use crate::episode::packet::Todo;
use crate::system::{files, input};
use crate::{Error, Result};

fn file(folder: &Path, day: Day) -> PathBuf {
    folder.join(day.format("todo_list/%Y%m/%d.json"))
}

/// Every todo up to `today`, oldest first.
pub fn list(folder: &Path, today: Day) -> Result<Vec<Todo>> {
    let mut todos = Vec::new();
    for month in files::names_in(&folder.join("todo_list"))? {
        for name in files::names_in(&folder.join("todo_list").join(&month))? {
            let day = month.split_at_checked(4).zip(name.strip_suffix(".json"));
            let day =
                day.and_then(|((year, month), day)| format!("{year}-{month}-{day}").parse().ok());
            let Some(day) = day.filter(|day| *day <= today) else { continue };
            match of_day(folder, day, today) {
                // A broken file from long ago must not stop every heartbeat from now on.
                Err(error) if day < today => tracing::warn!("{error}; its todos are left out"),
                read => todos.extend(read?),
            }
        }
    }
    Ok(todos)
}

fn of_day(folder: &Path, day: Day, today: Day) -> Result<Vec<Todo>> {
    let read = |item: &Record| {
        let id = item
            .text("id")?
            .ok_or_else(|| Error::input("a todo has no id").hint("give it one, such as t1"))?;
        Ok(Todo {
            id: if day == today { id } else { TodoRef { day, id }.to_string() },
            title: item.text("title")?.unwrap_or_default(),
            done: item.get("done")?.unwrap_or(false),
            day,
        })
    };
    let (file, within) =
        (file(folder, day), |error: Error| error.within(file(folder, day).display()));
    let items: Vec<Record> = input::read_typed(&file)?.unwrap_or_default();
    items.iter().map(read).collect::<Result<_>>().map_err(within)
}

/// The todo that `name` means: `DATE/t1`, today's `t1`, or the only open `t1` of an earlier day.
pub fn find(folder: &Path, name: &str, today: Day) -> Result<TodoRef> {
    let (day, id) = match name.trim().split_once('/') {
        Some((day, id)) => (Some(day.parse()?), id),
        None => (None, name.trim()),
    };
    let bare = |todo: &Todo| todo.id.rsplit('/').next().unwrap_or_default().to_owned();
    let mut todos = list(folder, today.max(day.unwrap_or(today)))?;
    todos.retain(|todo| bare(todo).eq_ignore_ascii_case(id));
    if day.is_some() || todos.iter().any(|todo| todo.day == today) {
        todos.retain(|todo| todo.day == day.unwrap_or(today));
    } else {
        todos.retain(|todo| !todo.done);
    }
    match &todos[..] {
        [todo] => Ok(TodoRef { day: todo.day, id: bare(todo) }),
        [] => Err(Error::not_found(format!("there is no todo {name:?}"))
            .hint("`contrail episode todo list` names them")),
        _ => Err(Error::input(format!("{name:?} is ambiguous"))
            .hint(format!("it could be {}", text::list(todos.iter().map(|todo| &todo.id))))),
    }
}

/// Adds a todo for `day`, and gives its id.
pub fn add(
    folder: &Path,
    day: Day,
    title: &str,
    description: &str,
    subtasks: &[String],
) -> Result<String> {
    let subtasks =
        subtasks.iter().zip(1..).map(|(text, id)| json!({"id": id, "text": text, "done": false}));
    change_list(&file(folder, day), |list| {
        let id = next_id(list, 't');
        let mut item = new_item(&id, title, description)?;
        item.set("subtasks", &subtasks.clone().collect::<Vec<_>>());
        item.set("done", &false);
        list.push(item);
        Ok(id)
    })
}

/// Adds a todo that `episode` left, unless an earlier try did, or the same is still open.
pub(super) fn follow_up(folder: &Path, day: Day, title: &str, episode: &str) -> Result<()> {
    let description = format!("A follow-up of {episode}");
    let items: Vec<Record> = input::read_typed(&file(folder, day))?.unwrap_or_default();
    let says =
        |item: &Record, key, text| item.text(key).is_ok_and(|it| it.as_deref() == Some(text));
    if items.iter().any(|it| says(it, "title", title) && says(it, "description", &description))
        || list(folder, day)?.iter().any(|todo| !todo.done && todo.title == title)
    {
        return Ok(());
    }
    add(folder, day, title, &description, &[]).map(drop)
}

pub(super) fn close(folder: &Path, TodoRef { day, id }: &TodoRef) -> Result<()> {
    change_list(&file(folder, *day), |list: &mut Vec<Record>| {
        let named =
            list.iter_mut().filter(|item| item.text("id").is_ok_and(|it| it.as_ref() == Some(id)));
        named.for_each(|item| item.set("done", &true));
        Ok(())
    })
}
