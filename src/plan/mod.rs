//! Turns what people already have into a graph: another tool's plan, or a goal in words.
//!
//! Each reader makes an [`Outline`](outline::Outline) of its format, and the outline becomes the graph. Only `file`
//! and `draft` have effects.

mod beads;
mod checklist;
mod draft;
mod file;
mod json;
mod kiro;
mod markdown;
mod outline;
mod ralph;
mod task_master;
#[cfg(test)]
mod tests;

use std::fmt;

use clap::ValueEnum;

pub use self::draft::{Drafting, ROUNDS};
pub use self::file::import_file;
use self::markdown::Document;
use crate::base::text;
use crate::flight::graph::Dag;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "taskmaster")]
    TaskMaster,
    #[value(alias = "speckit")]
    SpecKit,
    Kiro,
    Openspec,
    Checklist,
    Beads,
    Ralph,
}

/// How a person wants a plan read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub format: Option<Format>,
    pub check: Option<String>,
    pub setup: Option<String>,
    pub protect: Vec<String>,
    pub cache: Vec<String>,
    pub setup_inputs: Vec<String>,
    pub tag: Option<String>,
    pub parallel: bool,
    pub optional: bool,
}

/// What is known of a plan from where its file is.
#[derive(Debug, Default)]
pub struct Setting {
    /// The plan and the documents beside it, as a leg would find them.
    pub file: Option<String>,
    pub documents: Vec<String>,
    /// The tag that Task Master is on.
    pub current_tag: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Imported {
    pub dag: Dag,
    pub format: Format,
    /// Whatever was skipped, dangling or guessed.
    pub notes: Vec<String>,
}

/// The graph of a plan's open work.
pub fn import(plan: &str, options: &Options, setting: &Setting) -> Result<Imported> {
    use Format as F;
    let plan = text::unix_lines(plan);
    let is_json = match options.format {
        Some(format) => matches!(format, F::TaskMaster | F::Beads | F::Ralph),
        None => json::opens(&plan),
    };
    let (format, mut outline) = if is_json {
        let values = json::values(&plan)?;
        let format = one_of(
            options.format,
            [
                (F::TaskMaster, task_master::fits(&values)),
                (F::Beads, beads::fits(&values)),
                (F::Ralph, ralph::fits(&values)),
            ],
        )?;
        let outline = match format {
            F::TaskMaster => task_master::read(&values[0], options, setting)?,
            F::Ralph => ralph::read(&values[0]),
            _ => beads::read(&values),
        };
        (format, outline)
    } else {
        let document = Document::parse(&plan);
        let (is_spec_kit, is_kiro) = (checklist::is_spec_kit(&document), kiro::fits(&document));
        let is_asked = |format| options.format == Some(format);
        let is_plain = options.format.is_some() || !is_spec_kit && !is_kiro;
        let (has_tasks, is_open_spec) =
            (document.tasks().next().is_some(), checklist::is_open_spec(&document));
        let format = one_of(
            options.format,
            [
                (F::SpecKit, is_spec_kit),
                (F::Kiro, is_kiro || has_tasks && is_asked(F::Kiro)),
                (F::Openspec, is_plain && has_tasks && (is_open_spec || is_asked(F::Openspec))),
                (F::Checklist, is_plain && has_tasks && (!is_open_spec || is_asked(F::Checklist))),
            ],
        )?;
        let outline = match format {
            F::Kiro => kiro::read(document, options),
            _ => checklist::read(document, format == F::SpecKit, options),
        };
        (format, outline)
    };
    for (flag, is_idle) in [
        ("--tag", options.tag.is_some() && format != F::TaskMaster),
        ("--parallel", options.parallel && format != F::SpecKit),
        ("--optional", options.optional && is_json),
    ] {
        if is_idle {
            outline.note(format!("{flag} does nothing for {format}"));
        }
    }
    let (dag, notes) = outline.into_graph(options, setting)?;
    Ok(Imported { dag, format, notes })
}

/// The format that was `asked` for if the text fits it, or else the only one that it fits.
fn one_of<const N: usize>(asked: Option<Format>, fits: [(Format, bool); N]) -> Result<Format> {
    let is_it = |(format, fits): &(Format, bool)| *fits && asked.is_none_or(|it| it == *format);
    let found: Vec<Format> = fits.into_iter().filter(is_it).map(|(format, _)| format).collect();
    let signs = |formats: &[Format]| -> String {
        formats.iter().map(|format| format!("\n  {format}: {}", format.sign())).collect()
    };
    match (found.as_slice(), asked) {
        ([format], _) => Ok(*format),
        ([], Some(format)) => {
            Err(Error::input(format!("this is not {format}, which has {}", format.sign()))
                .hint("leave out --format, to have it told from the content"))
        }
        ([], None) => {
            let all = signs(Format::value_variants());
            Err(Error::input(format!("this is no plan that contrail knows. It looked for{all}"))
                .hint("write each task as `- [ ] TEXT`, or start from a goal with `contrail flight draft`"))
        }
        (several, _) => {
            Err(Error::input(format!("this could be more than one format:{}", signs(several)))
                .hint("say which with --format"))
        }
    }
}

impl Format {
    /// What the format is known by.
    fn sign(self) -> &'static str {
        match self {
            Self::TaskMaster => r#"a JSON object with a list "tasks", or with tags that have one"#,
            Self::SpecKit => "tasks such as `- [ ] T001` under `## Phase` headings",
            Self::Kiro => "tasks such as `- [ ] 1.`, with `1.1` below them",
            Self::Openspec => "tasks such as `- [ ] 1.1` under `## 1. Group` headings",
            Self::Checklist => "Markdown items that begin with `[ ]` or `[x]`",
            Self::Beads => r#"a JSON object on each line, with "id" and "title""#,
            Self::Ralph => r#"a JSON object with a list "userStories""#,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}
