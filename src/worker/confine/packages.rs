//! What package managers need in order to work in the sandbox: their caches, and their registries' tokens.

use std::path::PathBuf;

use super::Cell;
use crate::Result;
use crate::base::error::IoContext;
use crate::base::sandbox::{Machine, Rights, Role};
use crate::worker::{Launch, is_on_path};

impl Cell {
    /// Only what exists can be made writable. A cache that cannot be made is the package manager's to complain of.
    pub(super) fn make_caches(&self, machine: &Machine, script: &str) {
        let is_used = |program: &str| {
            is_on_path(program)
                || script
                    .split(|c: char| !c.is_alphanumeric())
                    .any(|word| word.trim_end_matches('w') == program)
        };
        for (_, caches) in self.sandbox.caches.iter().filter(|(program, _)| is_used(program)) {
            for cache in
                caches.iter().filter(|it| cfg!(target_os = "macos") || !it.contains("Library"))
            {
                // The last is where a variable has moved it.
                let paths = machine
                    .expand(cache)
                    .into_iter()
                    .rev()
                    .take(if cfg!(target_os = "macos") { 2 } else { 1 });
                for path in paths.filter(|it| !it.exists()) {
                    let _ = if cache.ends_with('/') {
                        std::fs::create_dir_all(path)
                    } else {
                        std::fs::write(path, "")
                    };
                }
            }
        }
    }

    /// The variables that the person's own `.npmrc` files name.
    pub(super) fn registry_keys(&self, machine: &Machine) -> Vec<String> {
        let files = npmrc(machine)
            .into_iter()
            .chain([".npmrc", ".yarnrc.yml"].map(|it| self.workspace.join(it)));
        let text = String::from_iter(files.filter_map(|file| std::fs::read_to_string(file).ok()));
        let names =
            text.split("${").skip(1).filter_map(|rest| rest.split(['}', '?', '-', ':']).next());
        names.filter(|name| !name.is_empty()).map(String::from).collect()
    }

    pub(super) fn tune_package_managers(
        &self,
        machine: &Machine,
        launch: &mut Launch,
        rights: &mut Rights,
    ) -> Result<()> {
        if self.sandbox.caches.is_empty() {
            return Ok(());
        }
        // No hard link leads from a cache into a leg's folder. uv would warn of that, and pnpm would make a store there.
        launch.env.push(("UV_LINK_MODE", "copy".into()));
        let stores = machine.expand(if cfg!(target_os = "macos") {
            "~/Library/pnpm/store"
        } else {
            "$XDG_DATA_HOME/pnpm/store"
        });
        let uses_pnpm =
            launch.folder.ancestors().take(4).any(|it| it.join("pnpm-lock.yaml").exists());
        if let Some(store) = stores
            .into_iter()
            .chain(machine.expand("$PNPM_HOME/store"))
            .next_back()
            .filter(|_| uses_pnpm)
        {
            launch.env.extend(
                ["npm_config_store_dir", "pnpm_config_store_dir"]
                    .map(|name| (name, store.clone().into())),
            );
        }
        let Some(file) = npmrc(machine).filter(|_| self.role != Role::Setup) else { return Ok(()) };
        let settings = std::fs::read_to_string(&file).unwrap_or_default();
        let is_token = |line: &&str| line.contains("_auth") || line.contains("_password");
        if settings.lines().any(|line| is_token(&line))
            && !self.sandbox.allow_read.iter().any(|it| file.starts_with(it))
        {
            let (copy, rest) =
                (self.scratch.join("npmrc"), settings.lines().filter(|it| !is_token(it)));
            std::fs::write(&copy, Vec::from_iter(rest).join("\n")).doing("write", &copy)?;
            launch.env.extend(
                ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"]
                    .map(|name| (name, copy.clone().into())),
            );
            rights.hidden.push(file);
        }
        Ok(())
    }
}

fn npmrc(machine: &Machine) -> Option<PathBuf> {
    ["$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig", "~/.npmrc"]
        .iter()
        .find_map(|it| machine.expand(it).pop())
}
