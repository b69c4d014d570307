//! Rights as a profile for macOS's `sandbox-exec`. In a profile, the last rule that matches wins.

use std::ffi::OsString;
use std::path::PathBuf;

use super::DEVICES;
use crate::base::sandbox::Rights;

/// All that is not about files stays allowed, so that toolchains work, but for asking another program to act.
const BASE: &str = r#"(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send lsopen job-creation)
(deny file-write*)
(allow file-write* (regex #"^/dev/(ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
"#;

pub(super) fn words(rights: &Rights) -> Vec<OsString> {
    // Paths go in as parameters, so that none is ever read as a rule.
    let (mut profile, mut paths) = (BASE.to_owned(), Vec::new());
    let mut add = |path: &PathBuf, rules: &[&str]| {
        let filter = format!(r#"(subpath (param "P{}"))"#, paths.len());
        profile.extend(rules.iter().map(|rule| rule.replace("PATH", &filter) + "\n"));
        paths.push(path.clone());
    };
    let writable = DEVICES.map(PathBuf::from).into_iter().chain(rights.writable.iter().cloned());
    writable.for_each(|path| add(&path, &["(allow file-write* PATH)"]));
    rights.read_only.iter().for_each(|path| add(path, &["(deny file-write* PATH)"]));
    for hidden in rights.still_hidden() {
        add(
            hidden,
            &[
                "(deny file-read* file-write* PATH)",
                "(deny network-outbound (remote unix-socket PATH))",
            ],
        );
        for shown in rights.shown_in(hidden) {
            let access = if rights.may_write(shown) {
                "(allow file-read* file-write* PATH)"
            } else {
                "(allow file-read* PATH)"
            };
            add(shown, &[access, "(allow network-outbound (remote unix-socket PATH))"]);
        }
    }
    let mut words = Vec::from(["/usr/bin/sandbox-exec", "-p", &profile].map(OsString::from));
    for (number, path) in paths.into_iter().enumerate() {
        words.push(
            [format!("-DP{number}=").into(), path.into_os_string()]
                .join("".as_ref() as &std::ffi::OsStr),
        );
    }
    words.push("--".into());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_hides_after_it_allows_and_holds_no_path() {
        let rights = Rights {
            writable: vec![r#"/leg") (allow default"#.into()],
            hidden: vec!["/h/.ssh".into(), "/h/.aws".into()],
            shown: vec!["/h/.ssh/known_hosts".into(), "/h/.aws".into()],
            ..Rights::default()
        };
        let words = Vec::from_iter(words(&rights).into_iter().map(|it| it.into_string().unwrap()));
        let rules =
            Vec::from_iter(words[2].strip_prefix(BASE).unwrap().lines().skip(DEVICES.len()));
        insta::assert_snapshot!([rules.join("\n"), words[3 + DEVICES.len()..].join("\n")].join("\n"), @r#"
        (allow file-write* (subpath (param "P7")))
        (deny file-read* file-write* (subpath (param "P8")))
        (deny network-outbound (remote unix-socket (subpath (param "P8"))))
        (allow file-read* (subpath (param "P9")))
        (allow network-outbound (remote unix-socket (subpath (param "P9"))))
        -DP7=/leg") (allow default
        -DP8=/h/.ssh
        -DP9=/h/.ssh/known_hosts
        --
        "#);
    }
}
