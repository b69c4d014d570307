use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::base::error::IoContext;
use crate::base::text;
use crate::cli::{Context, Exit};
use crate::system::files::{self, Access};
use crate::{Error, Result};

const STARTER: &str = include_str!("../../../docs/examples/starter/dag.json");
const SCHEMA: &str = include_str!("../../../journal-format/schemas/v2/dag.schema.json");

/// Write a starter graph, and beside it the schema that editors complete and check it from
#[derive(clap::Args)]
pub struct Args {
    /// The file to make
    #[arg(default_value = "dag.json")]
    dag: PathBuf,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (dag, schema) = (&self.dag, self.dag.with_file_name("dag.schema.json"));
        if dag.symlink_metadata().is_ok() || *dag == schema {
            return Err(Error::input(format!("{} is taken, and is left alone", dag.display()))
                .hint("name another file"));
        }
        // Outside a repository nothing can land, and the graph still has to fly as it is.
        let lands = crate::git::root_of(&cx.flights()?.workspace).is_some();
        let is_for_landings = |line: &str| line.starts_with(r#"  "check""#);
        let lines = STARTER.split_inclusive('\n').filter(|line| lands || !is_for_landings(line));
        let starter = String::from_iter(lines)
            .replace(r#""mutating": true"#, &format!(r#""mutating": {lands}"#));
        File::create_new(dag)
            .and_then(|mut file| file.write_all(starter.as_bytes()))
            .doing("write", dag)?;
        if !schema.exists() {
            files::replace(&schema, SCHEMA.as_bytes(), Access::Shared)?;
        }
        let word = text::shell_word(dag.display());
        cx.ui.say(format_args!(
            "wrote {}; it flies as it is, so change one node at a time",
            dag.display()
        ));
        cx.ui.say(format_args!(
            "to try its check first: contrail flight preflight {word} --path thin"
        ));
        cx.ui.say(format_args!(
            "next: contrail flight run {word} --path thin --repair 2 --land-jobs 4"
        ));
        Ok(Exit::DONE)
    }
}
