//! Which of the person's variables a confined command gets.

use std::path::Path;

use super::{Machine, Role, Sandbox};
use crate::base::secrets::holds_secret;

/// How the variables begin that let a package manager into a private registry. None can publish.
const REGISTRIES: [&str; 14] = [
    "NPM_TOKEN",
    "NPM_CONFIG_",
    "NODE_AUTH_TOKEN",
    "YARN_",
    "BUN_AUTH_",
    "PIP_",
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX",
    "POETRY_HTTP_BASIC_",
    "CARGO_REGISTRIES_",
    "GOPROXY",
    "ARTIFACTORY_",
    "CODEARTIFACT_",
];

/// The variables that lead to an unconfined program which acts for the person.
const GO_BETWEENS: [&str; 7] = [
    "SSH_AUTH_SOCK",
    "SSH_ASKPASS",
    "GIT_ASKPASS",
    "DOCKER_HOST",
    "TMUX",
    "DBUS_SESSION_BUS_ADDRESS",
    "VSCODE_GIT_IPC_HANDLE",
];

/// The variables that would have a leg build in, or import from, a folder of the person's.
const WORKPLACES: [&str; 3] = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR"];

/// How a command's variables differ from the person's.
#[derive(Debug, Default, PartialEq)]
pub struct Environment {
    pub withheld: Vec<String>,
    pub set: Vec<(&'static str, String)>,
}

impl Sandbox {
    /// `own_keys` is how the names begin of the further secrets that this command needs, such as its model's key.
    pub fn environment(&self, machine: &Machine, role: Role, own_keys: &[String]) -> Environment {
        if !self.guards_secrets {
            return Environment::default();
        }
        let is_needed = |name: &str| {
            let upper = name.to_ascii_uppercase();
            own_keys.iter().any(|start| name.starts_with(start))
                || role == Role::Setup && REGISTRIES.iter().any(|start| upper.starts_with(start))
                || role != Role::Check && upper.ends_with("_PROXY")
        };
        let is_shown = |name: &str| {
            machine.paths_in(name).any(|path| self.allow_read.iter().any(|it| path.starts_with(it)))
        };
        let is_withheld = |(name, value): &(&String, &String)| match name.as_str() {
            _ if self.pass_env.contains(name) => false,
            name if GO_BETWEENS.contains(&name) => !is_shown(name),
            name => WORKPLACES.contains(&name) || holds_secret(name, value) && !is_needed(name),
        };
        let withheld = machine.variables.iter().filter(is_withheld).map(|(name, _)| name.clone());
        let mut environment = Environment { withheld: withheld.collect(), set: Vec::new() };
        if let Some(venv) = machine.variables.get("VIRTUAL_ENV").filter(|it| !it.is_empty())
            && let Some(path) = machine.variables.get("PATH")
            && environment.withheld.iter().any(|name| name == "VIRTUAL_ENV")
        {
            let others =
                path.split(':').filter(|folder| Path::new(folder) != Path::new(venv).join("bin"));
            environment.set.push(("PATH", Vec::from_iter(others).join(":")));
        }
        if role != Role::Worker {
            environment.set.push(("CI", "1".into()));
        }
        environment
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_role_gets_only_the_secrets_that_it_needs() {
        let names = "ANTHROPIC_API_KEY GH_TOKEN NPM_TOKEN SSH_AUTH_SOCK EDITOR";
        let variables =
            names.split(' ').map(|name| (name.into(), "/a-long-value".into())).collect();
        let machine = Machine { variables, ..Machine::default() };
        let withheld = |sandbox: &Sandbox, role, keys: &[String]| {
            sandbox.environment(&machine, role, keys).withheld.join(" ")
        };
        let standard = Sandbox::standard();
        assert_eq!(
            withheld(&standard, Role::Worker, &["ANTHROPIC_".into()]),
            "GH_TOKEN NPM_TOKEN SSH_AUTH_SOCK"
        );
        assert_eq!(
            withheld(&standard, Role::Setup, &[]),
            "ANTHROPIC_API_KEY GH_TOKEN SSH_AUTH_SOCK"
        );
        let wider = Sandbox {
            pass_env: vec!["GH_TOKEN".into()],
            allow_read: vec!["/a-long-value".into()],
            ..standard
        };
        assert_eq!(withheld(&wider, Role::Check, &[]), "ANTHROPIC_API_KEY NPM_TOKEN");
    }
}
