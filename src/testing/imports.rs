//! Who may name what: imports point down the layers, and a machine's pure files name no effect.
//!
//! A method has no path to find here, so clippy looks for those. `.clippy.toml` lists them.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const MACHINES: &[&str] = &["flight", "episode", "mission", "tracker"];

/// The modules of `src`. Each may name those in later rows, and `testing`, which stands beside all.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["web", "mcp"],
    &["api", "action"],
    &["inbox", "harness", "plan"],
    MACHINES,
    &["worker"],
    &["git"],
    &["journal"],
    &["system"],
    &["base"],
];

/// The modules and crates that have effects.
const EFFECTS: &[&str] = &[
    "crate::git",
    "crate::system",
    "crate::worker",
    "fastrand",
    "getrandom",
    "redb",
    "rustix",
    "std::env",
    "std::fs",
    "std::io",
    "std::net",
    "std::os",
    "std::process",
    "std::thread",
    "tempfile",
    "tokio",
    "ureq",
    "walkdir",
];

/// The plain data in those, which a pure file may name all the same.
const DATA: &[&str] = &[
    "crate::git::facts",
    "crate::system::files::Access",
    "crate::worker::Byline",
    "crate::worker::Ending",
    "crate::worker::Program",
    "crate::worker::Reply",
    "crate::worker::Session",
    "crate::worker::Spend",
    "crate::worker::Trouble",
    "crate::worker::Unknown",
    "crate::worker::Usage",
    "crate::worker::Usd",
    "crate::worker::Week",
    "crate::worker::Worker",
];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Every path in the code of `module`, with each `use` list spelled out and `super` resolved.
fn paths_in(module: &str, code: &str) -> Vec<String> {
    let mut found = Vec::new();
    collect(module, code.parse().unwrap(), "", &mut found);
    found
}

fn collect(module: &str, tokens: TokenStream, prefix: &str, found: &mut Vec<String>) {
    let tokens = Vec::from_iter(tokens);
    let is_colon = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ':');
    let mut path = prefix.to_owned();
    let mut rest = tokens.as_slice();
    while let [token, after @ ..] = rest {
        rest = after;
        match (token, after) {
            (
                TokenTree::Ident(word),
                [TokenTree::Ident(name), TokenTree::Group(body), after @ ..],
            ) if word == "mod" => {
                collect(&format!("{module}::{name}"), body.stream(), "", found);
                rest = after;
            }
            (TokenTree::Ident(name), [one, two, after @ ..]) if is_colon(one) && is_colon(two) => {
                path += &format!("{name}::");
                rest = after;
                continue;
            }
            (TokenTree::Ident(name), _) if !path.is_empty() => {
                found.push(resolved(module, &format!("{path}{name}")));
            }
            (TokenTree::Group(group), _) => {
                let is_list = group.delimiter() == Delimiter::Brace;
                collect(module, group.stream(), if is_list { &path } else { "" }, found);
            }
            // A glob, or the arguments of a generic function.
            _ if path != prefix => found.push(resolved(module, path.trim_end_matches(':'))),
            _ => {}
        }
        path = prefix.to_owned();
    }
}

fn resolved(module: &str, path: &str) -> String {
    let is_relative = is_under(path, "self") || is_under(path, "super");
    let mut segments = if is_relative { module.split("::").collect() } else { Vec::new() };
    for segment in path.split("::") {
        match segment {
            "self" => {}
            "super" => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    segments.join("::")
}

fn is_under(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// `flight`, for `crate::flight::state`.
fn top_of(path: &str) -> Option<&str> {
    path.strip_prefix("crate::")?.split("::").next()
}

/// What is wrong with the paths that `module` names. `exports` are those that `lib.rs` passes on.
fn faults(module: &str, code: &str, exports: &[String]) -> Vec<String> {
    let Some(own) = top_of(module).filter(|own| *own != "testing") else { return Vec::new() };
    let row_of = |top: &str| LAYERS.iter().position(|row| row.contains(&top));
    let own_row = row_of(own).unwrap_or_else(|| panic!("give {own} a row in LAYERS"));
    let is_inside = |folder| module.split("::").any(|segment| segment == folder);
    let is_pure = MACHINES.contains(&own) && !is_inside("live") && !is_inside("tests");

    let points_up = |path: &str| {
        let Some(top) = top_of(path) else { return false };
        let export = exports.iter().find(|it| it.ends_with(&format!("::{top}")));
        let top = export.and_then(|it| it.split("::").next()).unwrap_or(top);
        top != own && row_of(top).is_some_and(|row| row <= own_row)
    };
    let is_effect = |path: &str| {
        let is_in = |modules: &[&str]| modules.iter().any(|module| is_under(path, module));
        let is_live = is_under(path, "live") || is_under(path, &format!("crate::{own}::live"));
        is_live || is_in(EFFECTS) && !is_in(DATA)
    };
    let fault = |path: String| {
        if points_up(&path) {
            return Some(format!("{module} names {path}, which is not below it"));
        }
        (is_pure && is_effect(&path)).then(|| format!("{module} is pure, and names {path}"))
    };
    paths_in(module, code).into_iter().filter_map(fault).collect()
}

fn exports() -> Vec<String> {
    paths_in("crate", &fs::read_to_string(source_folder().join("lib.rs")).unwrap())
}

#[test]
fn imports_point_down_and_pure_files_name_no_effect() {
    let (source, exports, mut found, mut files) = (source_folder(), exports(), Vec::new(), 0);
    for entry in walkdir::WalkDir::new(&source) {
        let file = entry.unwrap().into_path();
        let name = file.strip_prefix(&source).unwrap().to_str().unwrap();
        let Some(name) = name.strip_suffix(".rs").filter(|it| !["lib", "main"].contains(it)) else {
            continue;
        };
        let module = format!("crate::{}", name.trim_end_matches("/mod").replace('/', "::"));
        found.extend(faults(&module, &fs::read_to_string(&file).unwrap(), &exports));
        files += 1;
    }
    assert!(found.is_empty() && files > 100, "{found:#?}");
}

#[test]
fn a_wrong_import_is_found_however_it_is_spelled() {
    let count = |module, code| faults(module, code, &exports()).len();
    for (module, code) in [
        ("crate::journal::store", "use crate::{Result, flight::{self}};"),
        ("crate::flight::live", "use super::super::tracker::*;"),
        ("crate::base::text", "fn f() { format!(\"{}\", crate::Digest::default()); }"),
        ("crate::flight::new_file", "use std::{fmt, fs as disk};"),
        ("crate::flight::new::file", "fn f() { it.map(super::super::live::read::<u8>); }"),
        ("crate::tracker::brief", "use crate::system::files::{Access, replace};"),
    ] {
        assert_eq!(count(module, code), 1, "{code}");
    }
    assert_eq!(count("crate::flight::live::driver", "use std::fs; use crate::Journal;"), 0);
    assert_eq!(count("crate::flight::state", "// std::fs\nconst A: &str = \"crate::cli\";"), 0);
}

/// The lints reach every module below the one that denies them, so a new file is covered unasked.
#[test]
fn every_machine_denies_what_clippy_is_told_to_look_for() {
    for machine in MACHINES {
        let code = fs::read_to_string(source_folder().join(machine).join("mod.rs")).unwrap();
        assert!(code.contains("#![deny(clippy::disallowed_methods, clippy::disallowed_types)]"));
    }
}
