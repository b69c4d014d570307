//! The narrowest `--allow-tool` rules that would have let an agent do what it was denied.

use std::collections::BTreeSet;

use crate::base::text;

/// Flags for each denial, which is `TOOL` or `TOOL: DETAIL`. `rules` is given those two parts.
pub(super) fn flags(denied: &[String], rules: impl Fn(&str, &str) -> Vec<String>) -> String {
    let rules: BTreeSet<String> = (denied.iter())
        .map(|denial| denial.split_once(": ").unwrap_or((denial, "")))
        .flat_map(|(tool, detail)| rules(tool, detail))
        .collect();
    let flags = rules.iter().map(|rule| format!("--allow-tool {}", text::shell_word(rule)));
    flags.collect::<Vec<_>>().join(" ")
}

/// A rule for each program that a shell command runs, such as `Bash(make *)`.
pub(super) fn for_command(tool: &str, command: &str) -> Vec<String> {
    // A rule for a program does not take in the assignments before it.
    let programs = programs_in(command)
        .into_iter()
        .filter(|_| !command.split(' ').next().is_some_and(|it| it.contains('=')));
    let rules: Vec<String> = programs.map(|program| format!("{tool}({program} *)")).collect();
    if rules.is_empty() { vec![format!("{tool}({})", text::one_line(command))] } else { rules }
}

/// The rules for what an agent needs in order to try its own work.
pub(super) fn for_project<'a>(commands: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    const QUESTIONS: [&str; 8] =
        ["status", "diff", "log", "show", "blame", "grep", "ls-files", "rev-parse"];
    let programs = commands.flat_map(str::lines).flat_map(programs_in);
    let programs = programs.chain(QUESTIONS.map(|verb| format!("git {verb}")));
    programs.map(|program| format!("Bash({program} *)")).collect()
}

/// Only words outside quotes can be told to begin a command.
fn programs_in(line: &str) -> Vec<String> {
    let is_name = |word: &&String| word.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c));
    let words = shlex::split(&line.replace("; ", " ; ")).unwrap_or_default();
    let commands = words.split(|word| ["&&", "||", "|", ";"].contains(&word.as_str()));
    commands
        .filter_map(|words| words.iter().find(|it| !it.contains('=')).filter(is_name))
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denied_command_is_allowed_by_its_programs_and_no_more() {
        let denied = ["Bash: curl -s 'a | b' | jq .; make".into(), "Bash: A=1 run".into()];
        assert_eq!(
            flags(&denied, for_command),
            "--allow-tool 'Bash(A=1 run)' --allow-tool 'Bash(curl *)' --allow-tool 'Bash(jq *)' \
             --allow-tool 'Bash(make *)'"
        );
    }
}
