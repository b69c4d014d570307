//! Tests that every command in the docs and the skills is one that the parser knows, and that links lead somewhere.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use pulldown_cmark::{Event, Tag};

use super::Cli;

fn pages() -> impl Iterator<Item = PathBuf> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let places = ["README.md", "docs", "journal-format/README.md"].into_iter();
    let files = places.flat_map(|it| walkdir::WalkDir::new(project.join(it)));
    files.map(|it| it.unwrap().into_path()).filter(|it| it.extension() == Some("md".as_ref()))
}

/// Each line of a code block, and each code span.
fn code(markdown: &str) -> Vec<String> {
    let pieces = markdown.split("```").enumerate().flat_map(|(n, piece)| match n % 2 {
        1 => piece.replace("\\\n", " ").lines().map(String::from).collect::<Vec<_>>(),
        _ => piece.split('`').skip(1).step_by(2).map(|span| span.replace('\n', " ")).collect(),
    });
    pieces.collect()
}

/// What is wrong with the commands in one line. Placeholders are in capitals, or hold `…` or `|`.
fn faults(root: &clap::Command, line: &str) -> Vec<String> {
    let (mut faults, mut command, mut starts) = (Vec::new(), None, true);
    let line = line.replace("$(", " ; ").replace("<(", " ; ").replace(')', " ; ");
    for word in shlex::split(&line).unwrap_or_default() {
        let is_plain = word.starts_with(char::is_lowercase)
            && word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        match command {
            _ if ["|", "&&", "||", ";", "$"].contains(&word.as_str()) => {
                (command, starts) = (None, true);
                continue;
            }
            None if starts && word == "contrail" => command = Some(root),
            None if starts && word == "inflight" => command = root.find_subcommand("inflight"),
            None => {}
            Some::<&clap::Command>(known) => {
                if let Some(flag) =
                    word.strip_prefix("--").and_then(|it| it.split(['=', '|', ']']).next())
                {
                    let is_it = |arg: &clap::Arg| arg.get_long() == Some(flag);
                    faults.extend(
                        (!flag.is_empty() && !known.get_arguments().any(is_it))
                            .then(|| format!("{} has no --{flag}", known.get_name())),
                    );
                } else if known.has_subcommands() && is_plain {
                    command = known.find_subcommand(&word);
                    faults.extend(
                        command.is_none().then(|| format!("{} has no {word}", known.get_name())),
                    );
                } else if known.has_subcommands() && !word.starts_with('-') {
                    command = None;
                }
            }
        }
        starts = starts && word.contains('=');
    }
    faults
}

#[test]
fn every_documented_command_is_known_to_the_parser() {
    let mut root = Cli::command();
    root.build();
    assert_eq!(
        faults(&root, "$ A=1 contrail flight run d --paths p && inflight ad x"),
        ["run has no --paths", "inflight has no ad"]
    );

    let (mut checked, mut found) = (0, Vec::new());
    for page in pages() {
        for line in code(&std::fs::read_to_string(&page).unwrap()) {
            checked += usize::from(line.contains("contrail "));
            found.extend(
                faults(&root, &line)
                    .into_iter()
                    .map(|fault| format!("{}: {fault}: {line}", page.display())),
            );
        }
    }
    assert!(checked > 100 && found.is_empty(), "{checked} checked: {found:#?}");
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim().to_lowercase().replace(' ', "-");
    kept.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let (mut checked, mut broken) = (0, Vec::new());
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = pulldown_cmark::Parser::new(&text).filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url)
            }
            _ => None,
        });
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((&link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let target = std::fs::read_to_string(&file).unwrap_or_default();
            let mut headings = target.lines().filter_map(|it| it.strip_prefix('#'));
            let is_there = wanted.is_empty()
                || headings.any(|it| anchor(it.trim_start_matches('#')) == wanted);
            checked += 1;
            broken.extend(
                (!file.exists() || !is_there).then(|| format!("{}: {link}", page.display())),
            );
        }
    }
    assert!(checked > 100 && broken.is_empty(), "{checked} checked: {broken:#?}");
}
