//! Real package managers in the sandbox, each with a dependency to download into a cache that does not exist yet.

use std::process::{Child, Stdio};

use serde_json::json;

use super::under_each;
use crate::flight::scripted::one_leg;
use crate::flight::with;
use crate::port::ReservedPort;
use crate::sandbox::{Sandbox, eventually};

/// The files under `$SANDBOX/registry`, at `$REGISTRY`. Each registry's protocol can be served so.
struct Registry(Child, #[expect(dead_code, reason = "it is held")] ReservedPort);

impl Registry {
    fn start(sandbox: &mut Sandbox) -> Self {
        let port = ReservedPort::new();
        std::fs::create_dir(sandbox.root.join("registry")).unwrap();
        let mut server = sandbox.program("python3");
        server.args([
            "-m",
            "http.server",
            "-b",
            "127.0.0.1",
            "-d",
            "../registry",
            &port.number.to_string(),
        ]);
        let server = server
            .env_remove("SANDBOX")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the registry listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port.number)).is_ok()
        });
        sandbox.variables.push(("REGISTRY", format!("http://127.0.0.1:{}", port.number)));
        Self(server, port)
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// `publish` runs in the registry's folder, and `project` in the checkout. The download has to end up in `cache`.
fn fly(programs: &[&str], [publish, project]: [&str; 2], [setup, check]: [&str; 2], cache: &str) {
    under_each(|backend| {
        let Some(mut sandbox) = Sandbox::with_repository().under(backend).with_programs(programs)
        else {
            return;
        };
        let _registry = Registry::start(&mut sandbox);
        sandbox
            .sh(&format!(
                "(cd ../registry\n{publish}\n)\n{project}\ngit add .; git commit -qm Project"
            ))
            .ok();
        assert!(!sandbox.home().join(cache).exists());
        let dag = with(one_leg(json!({})), json!({"setup": setup, "check": check}));
        sandbox.fly_worker(&dag, &format!("({check}) && touch a"), "").ok();
        assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "a");
        assert_ne!(sandbox.sh(&format!("find ~/{cache} -type f -size +0")).ok().stdout, "");
        sandbox.sh("chmod -R u+w ~").ok();
    });
}

const NPM_PACKAGE: &str = r#"mkdir package; echo '{"name": "dep", "version": "1.0.0"}' > package/package.json
    echo 'module.exports = 1' > package/index.js; tar czf dep.tgz package; SUM=sha512-$(openssl dgst -sha512 -binary dep.tgz | base64 -w0)
    echo "{\"name\": \"dep\", \"dist-tags\": {\"latest\": \"1.0.0\"}, \"versions\": {\"1.0.0\": {\"name\": \"dep\", \"version\": \"1.0.0\",
          \"dist\": {\"tarball\": \"$REGISTRY/dep.tgz\", \"integrity\": \"$SUM\"}}}}" > dep"#;
const NODE_PROJECT: &str = r#"echo node_modules >> .gitignore; printf 'registry=%s\naudit=false\nupdate-notifier=false\n' $REGISTRY > .npmrc
    echo '{"dependencies": {"dep": "1"}, "scripts": {"test": "node -r dep -e 0"}}' > package.json"#;

#[test]
fn npm_works() {
    fly(
        &["node", "npm"],
        [NPM_PACKAGE, NODE_PROJECT],
        ["npm install", "npm test"],
        ".npm/_cacache",
    );
}

#[test]
fn pnpm_works() {
    let project = format!("{NODE_PROJECT}; HOME=$TMPDIR pnpm install --lockfile-only");
    fly(
        &["node", "pnpm"],
        [NPM_PACKAGE, &project],
        ["pnpm install --frozen-lockfile", "pnpm test"],
        ".local/share/pnpm/store",
    );
}

const WHEEL: &str = r#"mkdir dep dep-1.0.dist-info; touch dep.py; cd dep-1.0.dist-info; touch RECORD
    printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n' > METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > WHEEL
    cd ..; python3 -m zipfile -c dep/dep-1.0-py3-none-any.whl dep.py dep-1.0.dist-info"#;

#[test]
fn pip_works() {
    // pip keeps only what a server lets it, and this one says nothing of that. So the cache is tried by hand.
    let setup = r#"python3 -m venv --without-pip --system-site-packages .venv && .venv/bin/python -m pip install -i $REGISTRY dep && echo x > "$(.venv/bin/python -m pip cache dir)/x""#;
    fly(
        &[],
        [WHEEL, "echo .venv >> .gitignore"],
        [setup, ".venv/bin/python -B -c 'import dep'"],
        ".cache/pip",
    );
}

#[test]
fn uv_works() {
    let project = r#"echo .venv >> .gitignore
        printf '[project]\nname = "app"\nversion = "1"\ndependencies = ["dep"]\n[[tool.uv.index]]\nurl = "%s"\ndefault = true\n' $REGISTRY > pyproject.toml"#;
    fly(&["uv"], [WHEEL, project], ["uv sync", "uv run python -B -c 'import dep'"], ".cache/uv");
}

#[test]
fn cargo_works() {
    let publish = r#"mkdir -p dep-1.0.0/src 3/d; touch dep-1.0.0/src/lib.rs
        printf '[package]\nname = "dep"\nversion = "1.0.0"\n' > dep-1.0.0/Cargo.toml; tar czf dep.crate dep-1.0.0
        echo "{\"dl\": \"$REGISTRY/{crate}.crate\"}" > config.json
        echo "{\"name\": \"dep\", \"vers\": \"1.0.0\", \"deps\": [], \"features\": {}, \"yanked\": false, \"cksum\": \"$(sha256sum dep.crate | cut -c-64)\"}" > 3/d/dep"#;
    let project = r#"mkdir src .cargo; echo 'pub use dep;' > src/lib.rs; echo target >> .gitignore
        printf '[package]\nname = "app"\nedition = "2021"\n[dependencies]\ndep = "1"\n' > Cargo.toml
        printf '[source.crates-io]\nreplace-with = "here"\n[source.here]\nregistry = "sparse+%s/"\n' $REGISTRY > .cargo/config.toml"#;
    fly(&["cargo", "rustc"], [publish, project], ["cargo fetch", "cargo check"], ".cargo/registry");
}

#[test]
fn go_works() {
    let publish = r#"mkdir -p a.test/dep/@v a.test/dep@v1.0.0; echo 'package dep' > a.test/dep@v1.0.0/dep.go
        echo 'module a.test/dep' | tee a.test/dep@v1.0.0/go.mod > a.test/dep/@v/v1.0.0.mod
        echo '{"Version": "v1.0.0"}' > a.test/dep/@v/v1.0.0.info
        python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(it) for it in sys.argv[2:]]; z.close()' a.test/dep/@v/v1.0.0.zip a.test/dep@v1.0.0/*"#;
    let project = r#"printf 'module app\ngo 1.21\nrequire a.test/dep v1.0.0\n' > go.mod; printf 'package app\nimport _ "a.test/dep"\n' > app.go
        go env -w GOPROXY=$REGISTRY GOSUMDB=off; echo 'machine a.test login a password b' > ~/.netrc"#;
    fly(&["go"], [publish, project], ["go mod download all", "go build ./..."], "go/pkg/mod");
}
