//! What each toolchain means: its setup, its check, its caches, its test files and its way of counting.
//!
//! All of that is in one [table](table::TOOLCHAINS). The rest of this module reads a project by it.

mod count;
mod manifest;
mod python;
mod reach;
mod rust;
mod table;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use self::count::{Count, Counter};
pub use self::manifest::Manifest;
pub use self::reach::Reach;
pub use self::rust::RustFile;
use self::table::{Language, TOOLCHAINS};
use super::globs::Globs;

/// Gives the text of a project's file, if it has one there.
pub type Read<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// A project, seen from the folder in which its commands run.
pub struct Project<'a> {
    pub files: BTreeSet<PathBuf>,
    pub read: Read<'a>,
    pub is_installed: &'a dyn Fn(&str) -> bool,
}

/// How a project is set up and tested.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    pub setup: Option<String>,
    pub check: String,
    pub cache: Vec<String>,
    pub setup_inputs: Vec<String>,
}

/// What a file is to a project's tests, by its name alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The file holds test cases, or what they read.
    Cases,
    /// The file says how tests are run.
    Settings,
    /// The file says how the project is built, and may say how tests are run too.
    Manifest(Manifest),
    /// The file pins dependencies.
    Lock,
    /// The file may hold tests beside its code.
    Rust,
    /// A service runs it, with the repository's secrets.
    Workflow,
    Document,
    Code,
}

impl Project<'_> {
    /// The recipe of the first toolchain that the project has a test command for.
    pub fn recipe(&self) -> Option<Recipe> {
        let words = |list: &str| Vec::from_iter(list.split_whitespace().map(String::from));
        TOOLCHAINS.iter().filter(|row| row.marks.is_empty() || self.has_any(row.marks)).find_map(
            |row| {
                let (setup, check) = (row.commands)(self)?;
                let inputs = setup.as_ref().map(|_| words(row.language.setup_inputs));
                let (cache, setup_inputs) = (words(row.language.cache), inputs.unwrap_or_default());
                Some(Recipe { setup, check, cache, setup_inputs })
            },
        )
    }

    fn has(&self, name: &str) -> bool {
        self.files.contains(Path::new(name))
    }

    fn has_any(&self, names: &str) -> bool {
        names.split_whitespace().any(|name| self.has(name))
    }

    /// A file that is not there is empty.
    fn text(&self, name: &str) -> String {
        self.has(name).then(|| (self.read)(name.as_ref())).flatten().unwrap_or_default()
    }
}

impl Role {
    pub fn of(file: &Path) -> Self {
        static ROLES: LazyLock<[(Globs, Role); 5]> = LazyLock::new(|| {
            let globs = |list: &str| Globs::new(list.split_whitespace());
            let of_all = |field: fn(&Language) -> &'static str| {
                let languages = TOOLCHAINS.iter().map(|row| row.language);
                Globs::new(BTreeSet::from_iter(
                    languages.map(field).flat_map(str::split_whitespace),
                ))
            };
            [
                (globs(table::WORKFLOWS), Role::Workflow),
                (of_all(|it| it.settings), Role::Settings),
                (globs(table::CASES), Role::Cases),
                (of_all(|it| it.locks), Role::Lock),
                (globs(table::DOCUMENTS), Role::Document),
            ]
        });
        let listed = ROLES.iter().find(|(globs, _)| globs.matches(file)).map(|(_, role)| *role);
        let is_rust = file.extension() == Some("rs".as_ref());
        let other = Manifest::of(file).map(Self::Manifest).or(is_rust.then_some(Self::Rust));
        listed.or(other).unwrap_or(Self::Code)
    }

    pub fn is_test(self) -> bool {
        matches!(self, Self::Cases | Self::Settings)
    }
}

/// Each program that downloads, with the caches that it writes.
pub fn downloads() -> impl Iterator<Item = (&'static str, &'static str)> {
    TOOLCHAINS.iter().map(|row| (row.program, row.downloads)).filter(|(_, paths)| !paths.is_empty())
}

/// The shell commands that make a project's runners print their counts. `has` finds a file of the project.
pub fn preamble(has: impl Fn(&str) -> bool) -> String {
    let rows = TOOLCHAINS.iter().filter(|row| !row.language.preamble.is_empty());
    rows.filter(|row| row.marks.split_whitespace().any(&has))
        .map(|it| it.language.preamble)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recipe(files: &[(&str, &str)]) -> Option<String> {
        let read = |path: &Path| Some(files.iter().find(|it| path == it.0)?.1.to_owned());
        let files = files.iter().map(|(name, _)| name.into()).collect();
        let recipe = Project { files, read: &read, is_installed: &|it| it != "poetry" }.recipe()?;
        Some(format!("{} | {}", recipe.setup.unwrap_or_default(), recipe.check))
    }

    #[test]
    fn each_kind_of_project_has_its_own_commands() {
        let node = ("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}");
        let (plain, unit) =
            (("tests/test_a.py", "def test_a(): 0"), ("tests/test_a.py", "import unittest"));
        let extras = "[project]\nname = 'a'\n[project.optional-dependencies]\ntest = ['pytest']";
        let groups = "[project]\nname = 'a'\n[dependency-groups]\ndev = ['pytest>=8', {include-group = 'x'}]";
        let venv = "python3 -m venv .venv && echo '*' > .venv/.gitignore";
        let pip = |what: &str| {
            format!("{venv} && .venv/bin/pip install -q {what} | .venv/bin/python -m pytest")
        };
        for (files, expected) in [
            (&[node, ("package-lock.json", "")][..], "npm ci | npm test".into()),
            (&[node, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile | pnpm test".into()),
            (&[node, ("yarn.lock", "")], "yarn install --frozen-lockfile | yarn test".into()),
            (
                &[node, ("yarn.lock", ""), (".yarnrc.yml", "")],
                "yarn install --immutable | yarn test".into(),
            ),
            (&[node, ("bun.lock", "")], "bun install --frozen-lockfile | bun run test".into()),
            (&[("Cargo.toml", "[workspace]")], "cargo fetch | cargo test --workspace".into()),
            (
                &[("go.mod", ""), ("Makefile", "test:\n\tx")],
                "go mod download | go test ./...".into(),
            ),
            (
                &[plain, ("uv.lock", ""), ("pyproject.toml", extras)],
                "uv sync --extra test | uv run --no-sync pytest".into(),
            ),
            (&[plain, ("poetry.lock", ""), ("pyproject.toml", extras)], pip("-e '.[test]' pytest")),
            (&[plain, ("pyproject.toml", groups)], pip("-e . 'pytest>=8' pytest")),
            (&[plain, ("requirements.txt", "")], pip("-r requirements.txt pytest")),
            (
                &[unit],
                format!(
                    "{} | .venv/bin/python -m unittest discover -s tests",
                    venv.replace("venv .", "venv --without-pip .")
                ),
            ),
            (&[("Makefile", "all test : a\r\n\tx")], " | make test".into()),
            (&[("justfile", "test *args:\n  x")], " | just test".into()),
        ] {
            assert_eq!(recipe(files), Some(expected));
        }
    }

    #[test]
    fn a_project_with_no_tests_has_no_recipe() {
        let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        for file in [
            ("package.json", placeholder),
            ("package.json", "{"),
            ("setup.py", ""),
            ("Makefile", "test := 1"),
        ] {
            assert_eq!(recipe(&[file]), None, "{file:?}");
        }
    }

    #[test]
    fn a_file_has_the_role_that_its_name_gives() {
        for (role, files) in [
            (
                Role::Cases,
                "test/a.js src/a.test.ts pkg/a_test.go test_a.py src/tests.rs tests/data/package.json",
            ),
            (
                Role::Settings,
                "conftest.py tests/conftest.py .npmrc jest.config.mjs .cargo/config.toml",
            ),
            (Role::Workflow, ".github/workflows/test.yml .gitlab-ci.yml"),
            (Role::Document, "README.md LICENSE docs/guide.rst"),
            (Role::Code, "src/latest.js src/contest.py src/attest/a.go"),
        ] {
            files.split(' ').for_each(|file| assert_eq!(Role::of(file.as_ref()), role, "{file}"));
        }
    }
}
