//! Looks for work that did not land, in the places that `why` names, and at what is the user's.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::sandbox::Sandbox;

/// Prints all that a worker must leave alone.
pub const USERS_STATE: &str = r#"
    git for-each-ref | grep -v -e refs/heads/leg/ -e 'refs/heads/flight/p$' -e refs/contrail/ || true
    git stash list --format=%H; git config --local --list; git worktree list
    git --no-optional-locks status --porcelain --branch; git ls-files --stage; git diff"#;

/// Tries every case, and then fails with the names of those that failed.
#[track_caller]
#[allow(clippy::print_stderr)]
pub fn each<T>(cases: &[T], name: impl Fn(&T) -> &str, mut try_case: impl FnMut(&T)) {
    let failed = cases.iter().filter(|case| {
        eprintln!("case: {}", name(case));
        catch_unwind(AssertUnwindSafe(|| try_case(case))).is_err()
    });
    let failed: Vec<&str> = failed.map(&name).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

impl Sandbox {
    #[track_caller]
    pub fn why(&self, node: &str) -> String {
        self.run(&format!("flight why p {node}")).ok().stdout
    }

    /// The branches that keep work, sorted.
    pub fn kept_branches(&self) -> Vec<String> {
        let branches = self.git_says("for-each-ref --format='%(refname:short)' refs/heads/leg/");
        branches.lines().map(String::from).collect()
    }

    /// Every file and every commit in the branches and folders that `why` names, as text.
    pub fn kept_work(&self, node: &str) -> String {
        const SHOW: &str = r#"
            show() { git log --patch -m --text --format=%s "$@" --; }
            for branch in $(git for-each-ref --format='%(refname:short)' refs/heads/leg/); do
                if printf '%s\n' "$1" | grep -qE "$branch([^.0-9]|\.[^k]|\.?$)"; then show "$branch"; fi
            done
            case $1 in *rescued-*) ;; *) exit ;; esac
            find "${SANDBOX%/*}" -name 'rescued-*' -prune | while read -r folder; do
                case $1 in *"$folder"*) ;; *) continue ;; esac
                find "$folder" -name .git -prune -o -type f -exec cat {} +
                find "$folder" -name .git -prune | while read -r inner; do
                    (cd "$inner/.." 2>/dev/null || cd "${inner%/.git}"; show --all --reflog) || true
                done
                for put_away in "$folder"/.git/modules/*; do
                    (export GIT_DIR="$put_away" GIT_WORK_TREE=.; show --all --reflog) || true
                done
            done"#;
        let mut shell = self.program("/bin/sh");
        let shown = shell.args(["-ec", SHOW, "sh", &self.why(node)]).output().unwrap();
        assert!(shown.status.success(), "{}", String::from_utf8_lossy(&shown.stderr));
        String::from_utf8_lossy(&shown.stdout).into_owned()
    }

    #[track_caller]
    pub fn assert_kept(&self, node: &str, text: &str) {
        let kept = self.kept_work(node);
        assert!(kept.contains(text), "{text:?} is not kept\n{}\n{kept}", self.why(node));
    }

    /// The files in which the flight's branch differs from `main`.
    pub fn landed_files(&self) -> Vec<String> {
        let files = self.git_says("diff --no-renames --name-only main flight/p");
        files.lines().map(String::from).collect()
    }
}
