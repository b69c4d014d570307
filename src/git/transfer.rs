//! Moves refs to and from a remote, and with them the content of their Git LFS files.

use super::Repository;
use crate::Result;

impl Repository {
    /// Sets or deletes refs that nobody else owns, and that no hook is meant for.
    pub fn push_refs(&self, remote: &str, refspecs: &[String]) -> Result<()> {
        // The hook that is skipped would have done this. Whoever fetches needs no older content.
        let commits = refspecs.iter().filter_map(|it| Some(it.split_once(':')?.0));
        self.move_lfs_content("push", remote, commits)?;
        let words = ["push", "--quiet", "--force", "--no-verify", "--", remote];
        self.run(words.into_iter().chain(refspecs.iter().map(String::as_str))).map(drop)
    }

    pub fn fetch_refs(&self, remote: &str, refspecs: &[String]) -> Result<()> {
        let words =
            ["fetch", "--quiet", "--force", "--no-tags", "--no-write-fetch-head", "--", remote];
        self.run(words.into_iter().chain(refspecs.iter().map(String::as_str)))?;
        let commits = refspecs.iter().filter_map(|it| Some(it.split_once(':')?.1));
        self.move_lfs_content("fetch", remote, commits)
    }

    fn move_lfs_content<'a>(
        &self,
        verb: &str,
        remote: &str,
        commits: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        // git-lfs takes a path for a remote only under a name.
        let named = &format!("remote.contrail-pool.url={remote}");
        let words =
            ["-c", named, "-c", "lfs.allowincompletepush=true", "lfs", verb, "contrail-pool"];
        for commit in commits.filter(|commit| !commit.is_empty()) {
            let search =
                ["grep", "-q", "^[^#]*filter=lfs", commit, "--", ":(top,glob)**/.gitattributes"];
            if self.git(search).answer()?.is_some() {
                self.run(words.into_iter().chain([commit]))
                    .map_err(|error| error.hint("with LFS files, each machine needs git-lfs"))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn lfs_content_goes_out_to_a_worker_and_comes_back() {
        const INSIDE: &str = "CONTRAIL_TEST_ROOT";
        let Some(root) = std::env::var_os(INSIDE).map(std::path::PathBuf::from) else {
            if Command::new("git-lfs").arg("version").output().is_err() {
                return assert!(std::env::var_os("CONTRAIL_TEST_NO_SKIPS").is_none(), "no git-lfs");
            }
            // The test runs again with a cleared environment, which git would otherwise inherit.
            let (root, test) = (tempfile::tempdir().unwrap(), std::thread::current());
            let mut again = Command::new(std::env::current_exe().unwrap());
            again.args(["--exact", test.name().unwrap()]).env_clear();
            again.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
            let said = again.env("HOME", root.path()).env(INSIDE, root.path()).output().unwrap();
            let said = String::from_utf8_lossy(&said.stdout);
            return assert!(said.contains("1 passed"), "{said}");
        };
        let sh = |script: &str| {
            let ran = Command::new("sh").args(["-ec", script]).current_dir(&root).output().unwrap();
            assert!(ran.status.success(), "{ran:?}");
        };
        sh("git config --global user.name tester; git config --global user.email tester@localhost
            git lfs install --skip-repo; git init -q --bare remote; git init -q worker
            git init -q -b main driver; cd driver; git lfs track '*.dat'
            for text in old out; do echo $text > a.dat; git add .; git commit -qm $text; done");
        let [driver, worker] = ["driver", "worker"].map(|it| Repository::at(&root.join(it)));
        let remote = &root.join("remote").display().to_string();

        let tip = driver.run(["rev-parse", "HEAD"]).unwrap();
        driver.push_refs(remote, &[format!("{tip}:refs/contrail/base")]).unwrap();
        worker.fetch_refs(remote, &["refs/contrail/base:refs/heads/leg".into()]).unwrap();
        sh(
            "cd worker; git checkout -q leg; grep -x out a.dat; echo back > a.dat; git commit -qam Back",
        );
        worker.push_refs(remote, &["refs/heads/leg:refs/contrail/work".into()]).unwrap();
        driver.fetch_refs(remote, &["refs/contrail/work:refs/heads/leg".into()]).unwrap();
        driver.push_refs(remote, &[":refs/contrail/work".into()]).unwrap();
        sh("rm -r remote; cd driver; git checkout -q leg; grep -x back a.dat");
    }
}
