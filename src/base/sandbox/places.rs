//! Where programs keep their credentials and their sockets.

use std::path::PathBuf;

use super::Machine;

#[rustfmt::skip]
pub const HIDDEN: &[&str] = &[
    // Keys and tokens.
    "~/.ssh", "~/.gnupg", "~/.netrc", "~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials",
    "$XDG_CONFIG_HOME/gh", "$GH_CONFIG_DIR", "$XDG_CONFIG_HOME/glab-cli", "$XDG_CONFIG_HOME/hub",
    "~/.aws", "~/.azure", "$XDG_CONFIG_HOME/gcloud", "$CLOUDSDK_CONFIG", "~/.kube", "$KUBECONFIG",
    "~/.docker", "$DOCKER_CONFIG", "~/.pypirc", "~/.gem/credentials", "~/.pgpass", "~/.my.cnf",
    "$CARGO_HOME/credentials.toml", "$CARGO_HOME/credentials", "~/.vault-token",
    "~/.terraform.d/credentials.tfrc.json", "~/.password-store", "$XDG_CONFIG_HOME/op",
    "$XDG_DATA_HOME/keyrings", "$XDG_DATA_HOME/kwalletd", "~/.bash_history", "~/.zsh_history",
    // Browsers' profiles.
    "~/.mozilla", "$XDG_CONFIG_HOME/mozilla", "$XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/chromium", "$XDG_CONFIG_HOME/BraveSoftware", "$XDG_CONFIG_HOME/microsoft-edge",
    "~/snap/firefox", "~/snap/chromium", "~/.var/app", "~/Library/Safari", "~/Library/Cookies",
    "~/Library/Application Support/Google", "~/Library/Application Support/Firefox",
    // Sockets.
    "$SSH_AUTH_SOCK", "$DOCKER_HOST", "$TMUX", "$TMUX_TMPDIR/tmux-$UID", "$DBUS_SESSION_BUS_ADDRESS",
    "/var/run/docker.sock", "/run/containerd", "/run/podman", "/run/dbus", "/run/systemd/private",
    "/run/screen", "$XDG_RUNTIME_DIR/bus", "$XDG_RUNTIME_DIR/systemd", "$XDG_RUNTIME_DIR/gnupg",
    "$XDG_RUNTIME_DIR/keyring", "$XDG_RUNTIME_DIR/gcr", "$XDG_RUNTIME_DIR/docker.sock",
    "$XDG_RUNTIME_DIR/podman", "$XDG_CACHE_HOME/git/credential", "~/.git-credential-cache",
    "~/.1password", "~/.colima",
];

/// What a variable stands for when it is not set. Programs differ on whether they heed it, so both count.
const USUAL: [(&str, &str); 10] = [
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CACHE_HOME", if cfg!(target_os = "macos") { "~/Library/Caches" } else { "" }),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
    ("XDG_RUNTIME_DIR", "/run/user/$UID"),
    ("TMUX_TMPDIR", "/tmp"),
    ("CARGO_HOME", "~/.cargo"),
    ("GOPATH", "~/go"),
    ("GRADLE_USER_HOME", "~/.gradle"),
];

/// The variables that hold a list, or an address such as `unix:path=/run/bus,guid=1`.
const LISTS: [&str; 5] =
    ["KUBECONFIG", "GOPATH", "DOCKER_HOST", "TMUX", "DBUS_SESSION_BUS_ADDRESS"];

impl Machine {
    /// The whole paths that a recorded path stands for here.
    pub fn expand(&self, path: &str) -> Vec<PathBuf> {
        let path = path.replace("$UID", &self.user_id.to_string());
        let (first, rest) = path.split_once('/').unwrap_or((&path, ""));
        let mut starts = match first.strip_prefix('$') {
            _ if first == "~" => Vec::from_iter(self.home.clone()),
            Some(name) => {
                let usual = USUAL.iter().filter(|(it, usual)| *it == name && !usual.is_empty());
                usual.flat_map(|(_, usual)| self.expand(usual)).chain(self.paths_in(name)).collect()
            }
            None => return vec![path.into()],
        };
        starts.dedup();
        let under = |start: PathBuf| start.join(rest).components().collect();
        starts.into_iter().map(under).collect()
    }

    /// The whole paths in a variable's value.
    pub fn paths_in(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let separators = if LISTS.contains(&name) { &[':', ',', '=', ';'][..] } else { &[] };
        let parts = self.variables.get(name).into_iter().flat_map(move |it| it.split(separators));
        parts.map(PathBuf::from).filter(|path| path.is_absolute() && path.parent().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_where_it_usually_is_and_where_a_variable_has_moved_it() {
        let variables = [
            ("CARGO_HOME", "/opt/cargo"),
            ("TMUX", "/tmp/tmux-7/default,123,0"),
            ("DBUS_SESSION_BUS_ADDRESS", "unix:path=/run/bus,guid=1"),
            ("GOCACHE", "off"),
        ];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        let machine = Machine { home: Some("/h".into()), user_id: 7, variables };
        for (path, expected) in [
            ("$CARGO_HOME/git/", &["/h/.cargo/git", "/opt/cargo/git"][..]),
            ("$TMUX", &["/tmp/tmux-7/default"]),
            ("$DBUS_SESSION_BUS_ADDRESS", &["/run/bus"]),
            ("$XDG_RUNTIME_DIR/bus", &["/run/user/7/bus"]),
            ("$GOCACHE/", &[]),
            ("$SSH_AUTH_SOCK", &[]),
        ] {
            assert_eq!(machine.expand(path), Vec::from_iter(expected.iter().map(PathBuf::from)));
        }
    }
}
