//! Turns what people already have into a graph: another tool's plan, or a goal in words.
//!
//! Each reader makes an [`Outline`] of its format, and the outline becomes the graph. Only `file`,
//! `night` and `draft` have effects.

mod beads;
mod checklist;
mod draft;
mod file;
mod issues;
mod json;
mod kiro;
mod landed;
mod markdown;
mod night;
mod outline;
mod ralph;
mod sections;
mod spec_kit;
mod task_master;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::BTreeSet;
use std::fmt;

use clap::ValueEnum;

pub use self::draft::{Drafting, ROUNDS};
pub use self::file::import_file;
use self::landed::Landed;
use self::markdown::Document;
pub use self::night::{Night, Source, Start, Wish};
use self::outline::Outline;
use crate::base::{text, ticks};
use crate::flight::graph::{Dag, Id};
use crate::{Error, Result, Timestamp};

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
    pub landed: Landed,
    /// The ids of the nodes that the graph will join.
    pub taken_ids: Vec<Id>,
    /// What a date on which a task is taken up is compared with.
    pub now: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
pub struct Imported {
    pub dag: Dag,
    /// `None` for issues and for a sentence.
    pub format: Option<Format>,
    /// Whatever was skipped, dangling or guessed.
    pub notes: Vec<String>,
    /// How many tasks the plan has as done.
    pub done: usize,
}

/// The graph of a plan's open work. With none, it has no node.
pub fn import(plan: &str, options: &Options, setting: &Setting) -> Result<Imported> {
    use Format as F;
    let plan = text::unix_lines(plan);
    let is_json = match options.format {
        Some(format) => matches!(format, F::TaskMaster | F::Beads | F::Ralph),
        None => ticks::is_json(&plan),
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
            _ => beads::read(&values, setting.now.unwrap_or(Timestamp::EPOCH)),
        };
        (format, outline)
    } else {
        let document = Document::parse(&plan);
        let (is_spec_kit, is_kiro) = (spec_kit::fits(&document), kiro::fits(&document));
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
                (F::Checklist, is_plain && (!is_open_spec || is_asked(F::Checklist))),
            ],
        )?;
        let outline = match format {
            F::Kiro => kiro::read(document, options, setting),
            F::SpecKit => spec_kit::read(document, options, setting),
            _ => checklist::read(document, options, setting)
                .map_or_else(|| one_of(options.format, []).map(|_| Outline::default()), Ok)?,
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
    let present = ticks::marks(&plan).into_iter().map(|mark| mark.key.title).collect();
    Ok(Imported { format: Some(format), ..outline.imported_among(present, options, setting)? })
}

impl Outline {
    fn imported(self, options: &Options, setting: &Setting) -> Result<Imported> {
        self.imported_among(BTreeSet::new(), options, setting)
    }

    /// `present` are the titles of the plan's tasks, open or not.
    fn imported_among(
        self,
        mut present: BTreeSet<String>,
        options: &Options,
        setting: &Setting,
    ) -> Result<Imported> {
        present.extend(
            self.steps.iter().flat_map(|step| &step.tasks).map(|task| task.key.title.clone()),
        );
        let (done, (dag, mut notes)) = (self.done, self.into_graph(options, setting)?);
        let changed = setting.landed.changed(
            dag.nodes.iter().flat_map(|node| &node.tasks),
            setting.file.as_ref().map(|_| &present),
        );
        if !changed.is_empty() {
            notes.push(format!(
                "flown again, because their text has changed since they landed: {}",
                text::list(changed)
            ));
        }
        Ok(Imported { dag, format: None, notes, done })
    }
}

impl Imported {
    /// The import's notes, and how much the plan has as done.
    pub fn all_notes(&self) -> Vec<String> {
        let done = (self.done > 0)
            .then(|| format!("left out as done: {}", text::count(self.done, "task")));
        done.into_iter().chain(self.notes.iter().cloned()).collect()
    }
}

impl Options {
    /// `graph`, with whichever of its commands and globs these give.
    fn over(&self, graph: Dag) -> Dag {
        let or = |given: &Vec<String>, own| if given.is_empty() { own } else { given.clone() };
        Dag {
            check: self.check.clone().or(graph.check),
            setup: self.setup.clone().or(graph.setup),
            protect: or(&self.protect, graph.protect),
            cache: or(&self.cache, graph.cache),
            setup_inputs: or(&self.setup_inputs, graph.setup_inputs),
            ..graph
        }
    }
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
            Self::Checklist => {
                "Markdown items that begin with `[ ]`, or headings such as `## Step 1`"
            }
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
