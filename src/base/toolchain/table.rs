//! The table of toolchains. Each list in it is of words, with white space between them.

use super::count::{self, Reader};
use super::{Project, python, reach};

pub struct Toolchain {
    pub program: &'static str,
    /// A project has one of these files if it uses the toolchain. With none, `commands` decides.
    pub marks: &'static str,
    /// The setup and the check, unless the project has no test command of this kind.
    pub commands: fn(&Project<'_>) -> Commands,
    /// The caches that all projects share. A folder ends in a slash, and a lock file does not.
    pub downloads: &'static str,
    pub language: &'static Language,
}

/// What the toolchains of one language have in common. Its lists are globs, as in `.gitignore`.
pub struct Language {
    /// What a folder keeps when it is used again, and the files that `setup` makes that from.
    pub cache: &'static str,
    pub setup_inputs: &'static str,
    /// The files that say how tests are run.
    pub settings: &'static str,
    pub locks: &'static str,
    pub readers: &'static [Reader],
    /// What has to run before a check, for the runner to name each test.
    pub preamble: &'static str,
}

/// Where every language keeps its test cases.
pub const CASES: &str = "test/ tests/ __tests__/ spec/ e2e/ testdata/ __snapshots__/ __mocks__/ __fixtures__/
    test.* tests.* test_*.* test-*.* *.test.* *.spec.* *_test.* *_tests.* *-test.* *.test-d.ts *.snap *.golden";
pub const DOCUMENTS: &str = "*.md *.rst *.adoc LICENSE* COPYING* AUTHORS* CHANGES CHANGELOG NEWS";
pub const WORKFLOWS: &str =
    "/.github/workflows/ /.github/actions/ /.gitea/workflows/ /.forgejo/workflows/
    /.gitlab-ci.yml /.gitlab/ci/ /.circleci/ /.buildkite/ /.travis.yml /.woodpecker* /.drone.yml
    /azure-pipelines.yml /bitbucket-pipelines.yml /Jenkinsfile";

const OTHER: Language =
    Language { cache: "", setup_inputs: "", settings: "", locks: "", readers: &[], preamble: "" };

const NODE: Language = Language {
    cache: "node_modules/",
    setup_inputs: "package.json package-lock.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock bun.lock* .npmrc",
    settings: ".npmrc .yarnrc .yarnrc.yml bunfig.toml node.config.json node_modules/ .mocharc* .c8rc* .nycrc* .taprc
        jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.setup.* vitest.workspace.* vite.config.*
        ava.config.* playwright.config.*",
    locks: "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb",
    readers: &[count::node_test, count::jest_or_vitest, count::mocha],
    ..OTHER
};

const PYTHON: Language = Language {
    cache: "/.venv/ *.egg-info/",
    setup_inputs: "pyproject.toml setup.py setup.cfg uv.lock poetry.lock *requirements*.txt requirements/",
    // A module of the runner's own name would be run in its place.
    settings:
        "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py .coveragerc
        sitecustomize.py usercustomize.py /pytest.py /pytest/ /unittest.py /unittest/",
    locks: "uv.lock poetry.lock *requirements*.txt",
    readers: &[count::pytest, count::unittest],
    ..OTHER
};

const RUST: Language = Language {
    cache: "/target/",
    settings: "**/.cargo/config **/.cargo/config.toml **/.config/nextest.toml",
    locks: "Cargo.lock",
    readers: &[count::cargo],
    ..OTHER
};

const GO: Language = Language {
    locks: "go.mod go.sum /vendor/",
    readers: &[count::go],
    preamble: "export GOFLAGS=\"$(go env GOFLAGS 2>/dev/null) -v\"; ",
    ..OTHER
};

/// In the order in which they are tried.
pub const TOOLCHAINS: [Toolchain; 13] = [
    Toolchain {
        program: "pnpm",
        marks: "pnpm-lock.yaml",
        commands: |it| node(it, "pnpm install --frozen-lockfile", "pnpm test"),
        downloads: "$XDG_DATA_HOME/pnpm/store/ $PNPM_HOME/store/ $XDG_CACHE_HOME/pnpm/ $XDG_STATE_HOME/pnpm/ ~/Library/pnpm/store/",
        language: &NODE,
    },
    Toolchain {
        program: "yarn",
        marks: "yarn.lock",
        commands: |it| match it.has(".yarnrc.yml") {
            true => node(it, "yarn install --immutable", "yarn test"),
            false => node(it, "yarn install --frozen-lockfile", "yarn test"),
        },
        downloads: "$XDG_CACHE_HOME/yarn/ ~/.yarn/berry/ $YARN_CACHE_FOLDER/",
        language: &NODE,
    },
    Toolchain {
        program: "bun",
        marks: "bun.lock bun.lockb",
        commands: |it| node(it, "bun install --frozen-lockfile", "bun run test"),
        downloads: "~/.bun/install/cache/",
        language: &NODE,
    },
    Toolchain {
        program: "npm",
        marks: "package.json",
        commands: |it| match it.has_any("package-lock.json npm-shrinkwrap.json") {
            true => node(it, "npm ci", "npm test"),
            false => node(it, "npm install --no-package-lock", "npm test"),
        },
        downloads: "~/.npm/ $npm_config_cache/ $NPM_CONFIG_CACHE/ $XDG_CACHE_HOME/node-gyp/ $XDG_CACHE_HOME/node/",
        language: &NODE,
    },
    Toolchain {
        program: "cargo",
        marks: "Cargo.toml",
        commands: |it| match it.text("Cargo.toml").contains("[workspace]") {
            true => always("cargo fetch", "cargo test --workspace"),
            false => always("cargo fetch", "cargo test"),
        },
        downloads: "$CARGO_HOME/registry/ $CARGO_HOME/git/ $CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate",
        language: &RUST,
    },
    Toolchain {
        program: "go",
        marks: "go.mod",
        commands: |_| always("go mod download", "go test ./..."),
        downloads: "$GOPATH/pkg/ $GOMODCACHE/ $GOCACHE/ $XDG_CACHE_HOME/go-build/",
        language: &GO,
    },
    Toolchain {
        program: "uv",
        marks: "uv.lock",
        commands: python::with_uv,
        downloads: "$XDG_CACHE_HOME/uv/ $UV_CACHE_DIR/",
        language: &PYTHON,
    },
    Toolchain {
        program: "poetry",
        marks: "poetry.lock",
        commands: python::with_poetry,
        downloads: "$XDG_CACHE_HOME/pypoetry/cache/ $XDG_CACHE_HOME/pypoetry/artifacts/",
        language: &PYTHON,
    },
    Toolchain {
        program: "pip",
        marks: "",
        commands: python::with_pip,
        downloads: "$XDG_CACHE_HOME/pip/ $PIP_CACHE_DIR/",
        language: &PYTHON,
    },
    Toolchain {
        program: "mvn",
        marks: "pom.xml",
        commands: |_| always("", "mvn test"),
        downloads: "~/.m2/repository/ ~/.m2/wrapper/",
        language: &OTHER,
    },
    Toolchain {
        program: "gradle",
        marks: "gradlew",
        commands: |_| always("", "./gradlew test"),
        downloads: "$GRADLE_USER_HOME/caches/ $GRADLE_USER_HOME/wrapper/ $GRADLE_USER_HOME/daemon/ $GRADLE_USER_HOME/native/
            $GRADLE_USER_HOME/.tmp/ $GRADLE_USER_HOME/notifications/ $GRADLE_USER_HOME/workers/",
        language: &OTHER,
    },
    Toolchain {
        program: "make",
        marks: reach::MAKEFILES,
        commands: |it| target(it, reach::MAKEFILES, "make test"),
        downloads: "",
        language: &OTHER,
    },
    Toolchain {
        program: "just",
        marks: reach::JUSTFILES,
        commands: |it| target(it, reach::JUSTFILES, "just test"),
        downloads: "",
        language: &OTHER,
    },
];

type Commands = Option<(Option<String>, String)>;

fn always(setup: &str, check: &str) -> Commands {
    Some(((!setup.is_empty()).then(|| setup.into()), check.into()))
}

fn node(project: &Project<'_>, setup: &str, check: &str) -> Commands {
    // `npm init` writes a script that only fails.
    let script = reach::scripts(&project.text("package.json")).remove("test")?;
    always(setup, check).filter(|_| !script.contains("no test specified"))
}

fn target(project: &Project<'_>, files: &str, check: &str) -> Commands {
    let has_test = |file| reach::rules(&project.text(file)).contains_key("test");
    always("", check).filter(|_| files.split_whitespace().any(has_test))
}
