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
    let is_name = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c));
    // Only words outside quotes can be told to begin a command.
    let words = shlex::split(&command.replace("; ", " ; ")).unwrap_or_default();
    let commands = words.split(|word| ["&&", "||", "|", ";"].contains(&word.as_str()));
    let programs = commands.filter_map(|words| words.first().map(String::as_str).filter(is_name));
    let rules: Vec<String> = programs.map(|program| format!("{tool}({program} *)")).collect();
    if rules.is_empty() { vec![format!("{tool}({})", text::one_line(command))] } else { rules }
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
