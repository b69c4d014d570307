//! Lists the plugin under `plugins.enabled` in a YAML file, and keeps its comments and layout.
//!
//! No YAML writer keeps those. So small edits of the text are tried, and a parser picks the one that
//! changes that list and nothing else.

use yaml_rust2::yaml::Hash;
use yaml_rust2::{Yaml, YamlLoader};

use crate::{Error, Result};

const NAME: &str = "contrail";

pub fn is_enabled(text: &str) -> Result<bool> {
    let settings = parse(text)?;
    let lists =
        |key: &str| settings["plugins"][key].as_vec().is_some_and(|it| it.contains(&word(NAME)));
    Ok(lists("enabled") && !lists("disabled"))
}

/// `text` with the plugin listed, or not.
pub fn set(text: &str, is_listed: bool) -> Result<String> {
    let (was_listed, rest) = split(parse(text)?);
    if was_listed == is_listed {
        return Ok(text.into());
    }
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { end };
    let lines: Vec<&str> = text.lines().collect();
    let edits = (0..lines.len()).flat_map(|at| {
        let (before, after) = (&lines[..at], &lines[at + 1..]);
        let new = if is_listed { adding(lines[at], after) } else { removing(lines[at]) };
        new.into_iter().map(move |new| {
            let all = before.iter().copied().chain(new.lines()).chain(after.iter().copied());
            all.flat_map(|line| [line, end]).collect::<String>()
        })
    });
    let appended = format!("{text}{gap}plugins:{end}  enabled:{end}    - {NAME}{end}");
    let wanted = (is_listed, rest);
    let is_right = |edit: &String| parse(edit).is_ok_and(|it| split(it) == wanted);
    edits.chain([appended]).find(is_right).ok_or_else(|| {
        let verb = if is_listed { "enable" } else { "disable" };
        Error::input("plugins.enabled is written in a form that cannot be changed safely")
            .hint(format!("make that a plain list, or run `hermes plugins {verb} {NAME}`"))
    })
}

/// What `line` might become, for the plugin to be listed.
fn adding(line: &str, after: &[&str]) -> Vec<String> {
    let indent = |line: &str| " ".repeat(line.len() - line.trim_start().len());
    let next = after.iter().find(|it| !it.trim().is_empty() && !it.trim().starts_with('#'));
    let (own, next) = (indent(line), indent(next.unwrap_or(&"")));
    match line.trim_start().split(':').next() {
        Some("enabled") => vec![
            format!("{line}\n{next}- {NAME}"),
            format!("{line}\n{own}  - {NAME}"),
            line.replacen("[]", &format!("[{NAME}]"), 1),
            line.replacen('[', &format!("[{NAME}, "), 1),
            format!("{own}enabled: [{NAME}]"),
        ],
        Some("plugins") => vec![
            format!("{line}\n{next}enabled: [{NAME}]"),
            format!("{line}\n  enabled: [{NAME}]"),
            line.replacen('[', &format!("[{NAME}, "), 1),
            format!("plugins:\n  enabled: [{NAME}]"),
        ],
        _ => Vec::new(),
    }
}

fn removing(line: &str) -> Vec<String> {
    let items = [format!("{NAME}, "), format!(", {NAME}"), NAME.into()];
    let edits = [String::new()].into_iter().chain(items.map(|item| line.replacen(&item, "", 1)));
    // In a list of one item a line, the whole line goes.
    let edits = edits.skip(usize::from(!line.trim_start().starts_with('-')));
    edits.filter(|_| line.contains(NAME)).collect()
}

fn parse(text: &str) -> Result<Yaml> {
    let documents = YamlLoader::load_from_str(text).map_err(|cause| {
        Error::input(format!("this is not valid YAML, at line {}", cause.marker().line()))
            .hint("correct it")
    })?;
    Ok(documents.into_iter().next().filter(|it| !it.is_null()).unwrap_or(Yaml::Hash(Hash::new())))
}

/// Whether the plugin is listed, and all else that the settings say.
fn split(mut settings: Yaml) -> (bool, [Yaml; 3]) {
    let take = |from: &mut Yaml, key, empty: Yaml| {
        let taken = from.as_mut_hash().and_then(|members| members.remove(&word(key)));
        taken.filter(|it| !it.is_null()).unwrap_or(empty)
    };
    let mut plugins = take(&mut settings, "plugins", Yaml::Hash(Hash::new()));
    let mut enabled = take(&mut plugins, "enabled", Yaml::Array(Vec::new()));
    let is_listed = enabled.as_vec().is_some_and(|it| it.contains(&word(NAME)));
    enabled.as_mut_vec().into_iter().for_each(|it| it.retain(|name| *name != word(NAME)));
    (is_listed, [settings, plugins, enabled])
}

fn word(text: &str) -> Yaml {
    Yaml::String(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_list_changes_however_it_is_written() {
        for text in [
            "",
            "model: m # mine",
            "tts:\n  enabled: true\nplugins: {}\n",
            "plugins:\n    disabled: [x]\nmemory:\n  enabled: []\n",
            "plugins:\n  enabled:\nmodel: m\n",
        ] {
            let listed = set(text, true).unwrap();
            assert!(
                is_enabled(&listed).unwrap() && !is_enabled(&set(&listed, false).unwrap()).unwrap()
            );
            assert_eq!(listed.contains("# mine"), text.contains("# mine"));
        }
        for text in [
            "plugins:\n  enabled: [] # none\n",
            "plugins: {enabled: [a, b]}\n",
            "# contrail\r\nplugins:\r\n  enabled:\r\n  # first\r\n  - contrail-x\r\nmodel: m\r\n",
        ] {
            let listed = set(text, true).unwrap();
            assert!(is_enabled(&listed).unwrap(), "{listed}");
            assert_eq!(set(&listed, false).unwrap(), text);
        }
        for text in ["plugins: [", "plugins:\n  enabled: all\n", "- a\n"] {
            assert!(set(text, true).is_err(), "{text}");
        }
    }
}
