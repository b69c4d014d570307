//! The harness's JSON lists, which its todos and its timers both are.

use std::path::Path;

use crate::base::json::to_pretty_json;
use crate::base::parse::Record;
use crate::system::files;
use crate::system::input::Document;
use crate::{Error, Result};

/// Changes one of the harness's JSON lists, unless `change` leaves it as it was.
pub fn change_list<I, T>(file: &Path, mut change: impl FnMut(&mut Vec<I>) -> Result<T>) -> Result<T>
where
    I: serde::Serialize + serde::de::DeserializeOwned,
{
    // The harness takes no lock, so a write of its own that gets in between starts this over.
    for _ in 0..3 {
        let found = Document::read(file)?.map(|found| found.bytes);
        let mut list: Vec<I> = crate::system::input::read_typed(file)?.unwrap_or_default();
        let before = to_pretty_json(&list);
        let value = change(&mut list).map_err(|error| error.within(file.display()))?;
        let after = to_pretty_json(&list);
        if after == before {
            return Ok(value);
        }
        files::create_dir(file.parent().unwrap_or(file), files::Access::Shared)?;
        if files::replace_unedited(file, found.as_deref(), after.as_bytes(), files::Access::Shared)?
        {
            return Ok(value);
        }
    }
    Err(Error::conflict(format!("{} kept changing", file.display())).hint("try again"))
}

/// The id after the highest that `list` has with this letter.
pub fn next_id(list: &[Record], letter: char) -> String {
    let number = |item: &Record| {
        item.text("id").ok()??.to_lowercase().strip_prefix(letter)?.parse::<u32>().ok()
    };
    format!(
        "{letter}{}",
        list.iter().filter_map(number).max().map_or(1, |highest| u64::from(highest) + 1)
    )
}

/// A new todo or timer, with the members that both have.
pub fn new_item(id: &str, title: &str, description: &str) -> Result<Record> {
    if title.trim().is_empty() {
        return Err(Error::input("the title is blank").hint("say what is to be done"));
    }
    let mut item = Record::default();
    for (key, value) in [("id", id), ("title", title.trim()), ("description", description)] {
        item.set(key, &value);
    }
    Ok(item)
}
