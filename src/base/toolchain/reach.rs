//! The commands that a check runs, through package scripts, make, just and script files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::Read;
use crate::base::text::without_bom;

pub const MAKEFILES: &str = "GNUmakefile makefile Makefile";
pub const JUSTFILES: &str = "justfile Justfile .justfile";

/// Programs that run a package's scripts by name, and words by which they run every package's.
const MANAGERS: &str =
    "npm pnpm yarn bun turbo lerna nx run-s run-p npm-run-all concurrently --run";
const SPREADERS: &str = "--workspaces --workspace -ws -w -r --recursive --filter -F workspaces workspace turbo lerna nx";
const SHELLS: &str = "sh bash dash zsh . source";
const INTERPRETERS: &str = "node tsx ts-node python python3 ruby perl";
/// Flags whose value is a file that the runner loads.
const LOADERS: &str = "-r --require --import --loader -c --config --file";
/// Words that come before a command's program.
const PREFIXES: &str = "env exec time command cross-env npx if then else do ! {";
/// A script with one of these in its path is there to check the project, and is no part of it.
const TOOLING: &str = "test tests check checks verify ci lint spec scripts";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// The text of each package script and rule, by its file and its name.
    pub commands: BTreeMap<(PathBuf, String), String>,
    /// The files that it runs or loads whole.
    pub files: BTreeSet<PathBuf>,
    /// The reached files that are shell scripts, and are there to check the project.
    pub shell_scripts: BTreeSet<PathBuf>,
}

struct Walk<'a> {
    read: Read<'a>,
    /// The manifests that a command for every package may reach.
    packages: &'a [PathBuf],
    reach: Reach,
}

impl Reach {
    /// What `checks` reach when they run in `folder`.
    pub fn of(checks: &[String], folder: &Path, packages: &[PathBuf], read: Read<'_>) -> Self {
        let mut walk = Walk { read, packages, reach: Self::default() };
        checks.iter().for_each(|check| walk.text(check, &within(folder, ""), false));
        walk.reach
    }
}

impl Walk<'_> {
    /// A script file runs the product too, so what it names `is_nested` and counts only if it is tooling.
    fn text(&mut self, text: &str, folder: &Path, is_nested: bool) {
        let (text, mut folder) = (text.replace("\\\n", " ").replace("||", ";"), folder.to_owned());
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        for pipeline in lines.flat_map(|line| line.split([';', '&'])) {
            // A program whose output is read is what is being tested.
            let is_tested = is_nested
                || pipeline.replace("| tee", "").contains(['|', '`'])
                || pipeline.contains("$(");
            for command in pipeline.split(['|', '(', ')', '`']) {
                let words = command.split_whitespace().map(|it| it.trim_matches(['"', '\'', '@']));
                let is_prefix = |word: &&str| is_in(PREFIXES, word) || word.contains('=');
                match Vec::from_iter(words.skip_while(is_prefix))[..] {
                    ["cd", to, ..] if !to.contains('$') => folder = within(&folder, to),
                    [program, ref rest @ ..] => self.command(program, rest, &folder, is_tested),
                    [] => {}
                }
            }
        }
    }

    fn command(&mut self, program: &str, words: &[&str], folder: &Path, is_tested: bool) {
        let words = Vec::from_iter(words.iter().flat_map(|word| word.split('=')));
        let after = |flags| words.windows(2).filter(move |it| is_in(flags, it[0])).map(|it| it[1]);
        let has = |list| is_in(list, program) || words.iter().any(|word| is_in(list, word));
        let moved =
            after("-C --prefix --dir --cwd").next().map_or(folder.into(), |it| within(folder, it));
        let name = program.rsplit('/').next().unwrap_or(program);
        after(LOADERS).for_each(|file| self.file(file, folder, false, true));
        if has(MANAGERS) {
            let others = self.packages.iter().filter(|_| has(SPREADERS)).cloned();
            others.chain([moved.join("package.json")]).for_each(|it| self.package(&it, &words));
        } else if matches!(name, "make" | "just") {
            let files = if name == "make" { MAKEFILES } else { JUSTFILES };
            let files = after("-f --justfile").chain(files.split(' ')).map(|it| within(&moved, it));
            let mut found = files.filter_map(|file| Some(((self.read)(&file)?, file)));
            if let Some((text, file)) = found.next() {
                self.targets(&file, &rules(&text), &words);
                self.reach.files.insert(file);
            }
        } else if is_in(SHELLS, name) || is_in(INTERPRETERS, name) {
            let file = words.iter().find(|word| !word.starts_with('-'));
            file.into_iter().for_each(|it| self.file(it, folder, is_in(SHELLS, name), is_tested));
        } else if program.contains('/') {
            self.file(program, folder, false, is_tested);
        }
    }

    fn package(&mut self, manifest: &Path, words: &[&str]) {
        let words =
            words.iter().map(|it| if *it == "t" { "test" } else { it.trim_start_matches("npm:") });
        let is_named = |name: &str| {
            let names = [Some(name), name.strip_prefix("pre"), name.strip_prefix("post")];
            words.clone().any(|word| match word.split_once('*') {
                Some((start, _)) => start.ends_with(':') && name.starts_with(start),
                None => names.contains(&Some(word)),
            })
        };
        for (name, script) in scripts(&(self.read)(manifest).unwrap_or_default()) {
            if is_named(&name) {
                self.follow(manifest, name, &script);
            }
        }
    }

    fn targets(&mut self, file: &Path, rules: &BTreeMap<String, String>, names: &[&str]) {
        for (name, rule) in names.iter().filter_map(|name| rules.get_key_value(*name)) {
            let (needs, recipe) = rule.split_once('\n').unwrap_or((rule, ""));
            if self.follow(file, name.clone(), &recipe.replace("$(MAKE)", "make")) {
                self.targets(file, rules, &Vec::from_iter(needs.split_whitespace()));
            }
        }
    }

    /// Says whether the command is a new one.
    fn follow(&mut self, file: &Path, name: String, text: &str) -> bool {
        let is_new = self.reach.commands.insert((file.into(), name), text.into()).is_none();
        if is_new {
            self.text(text, file.parent().unwrap_or(file), false);
        }
        is_new
    }

    fn file(&mut self, name: &str, folder: &Path, is_shell: bool, must_be_tooling: bool) {
        let file = within(folder, name);
        let is_tooling = name
            .split(['/', '.', '_', '-'])
            .any(|part| is_in(TOOLING, part) || matches!(part, "setup" | "config"));
        if must_be_tooling && !is_tooling || self.reach.files.contains(&file) {
            return;
        }
        let Some(text) = (self.read)(&file) else { return };
        let first_line = text.lines().next().unwrap_or_default();
        self.reach.files.insert(file.clone());
        if is_shell || first_line.starts_with("#!") && first_line.contains("sh") {
            self.reach.shell_scripts.extend(is_tooling.then_some(file));
            self.text(&text, folder, true);
        }
    }
}

/// The scripts in a `package.json`. One that cannot be read has none.
pub fn scripts(manifest: &str) -> BTreeMap<String, String> {
    let manifest: serde_json::Value =
        serde_json::from_str(without_bom(manifest)).unwrap_or_default();
    let scripts = manifest["scripts"].as_object().into_iter().flatten();
    scripts.filter_map(|(name, text)| Some((name.clone(), text.as_str()?.into()))).collect()
}

/// Each target of a Makefile or a justfile, with a line of what it needs and then its recipe.
pub fn rules(text: &str) -> BTreeMap<String, String> {
    let (mut rules, mut open) = (BTreeMap::<String, String>::new(), Vec::new());
    for line in
        without_bom(text).lines().filter(|it| !it.trim().is_empty() && !it.trim().starts_with('#'))
    {
        if line.starts_with([' ', '\t']) {
            open.iter().for_each(|name: &&str| {
                *rules.entry((*name).into()).or_default() += &format!("\n{}", line.trim())
            });
            continue;
        }
        let rule = line.split_once(':').filter(|(_, needs)| !needs.starts_with('='));
        let (names, needs) = rule.unwrap_or_default();
        open = names.trim_start_matches('@').split_whitespace().collect();
        open.iter().for_each(|name| rules.entry((*name).into()).or_default().insert_str(0, needs));
    }
    rules
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// `name` as git has it, when it is named from `folder`.
fn within(folder: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(name).components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            Component::CurDir => {}
            part => path.push(part),
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [(&str, &str); 9] = [
        (
            "package.json",
            r#"{"scripts": {"pretest": "run-s lint:*", "lint:js": "eslint .", "test": "cross-env A=1 node run.js", "start": "node app.js"}}"#,
        ),
        (
            "web/package.json",
            r#"{"scripts": {"test": "mocha -r ./setup.js -r ./app.js", "loop": "npm run loop"}}"#,
        ),
        ("web/setup.js", ""),
        ("web/app.js", ""),
        ("run.js", ""),
        ("Makefile", "X := 1\ntest: unit\n\t@./ci.sh\n\nunit:\n\tpytest\nclean:\n\trm x"),
        ("ci.sh", "#!/bin/sh\n# sh tests/old.sh\n./app x\nsh tests/a.sh || exit 1"),
        ("app", "#!/bin/sh"),
        ("tests/a.sh", ""),
    ];

    #[test]
    fn a_check_reaches_the_commands_that_test_and_not_those_that_are_tested() {
        let read = |path: &Path| Some(FILES.iter().find(|it| path == it.0)?.1.to_owned());
        for (check, expected) in [
            ("npm test", "package.json:lint:js package.json:pretest package.json:test run.js"),
            ("cd web && npm run loop", "web/package.json:loop"),
            ("npm --prefix web t", "web/package.json:test web/setup.js"),
            ("pnpm -r loop", "web/package.json:loop"),
            ("make test", "Makefile:test Makefile:unit Makefile ci.sh tests/a.sh"),
            ("./app x | grep -q y && test \"$(sh app)\" = z && grep a run.js", ""),
        ] {
            let Reach { commands, files, .. } =
                Reach::of(&[check.into()], ".".as_ref(), &["web/package.json".into()], &read);
            let commands = commands.keys().map(|(file, name)| format!("{}:{name}", file.display()));
            let all = commands.chain(files.iter().map(|file| file.display().to_string()));
            assert_eq!(Vec::from_iter(all).join(" "), expected);
        }
    }
}
