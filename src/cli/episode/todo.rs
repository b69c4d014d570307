use super::Here;
use crate::base::text;
use crate::cli::Exit;
use crate::episode::live::todos;
use crate::{Result, Timestamp};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List today's todos, and those of earlier days that are still open
    List {
        /// List the todos that were done on earlier days too
        #[arg(long)]
        all: bool,
    },
    /// Add a todo for today, and print its id
    Add {
        /// What is to be done
        title: String,
        /// More about the todo
        #[arg(long, default_value = "", hide_default_value = true)]
        description: String,
        /// A part of it; may be repeated
        #[arg(long = "subtask", value_name = "TEXT")]
        subtasks: Vec<String>,
    },
    /// Close a todo. While an episode is open, that takes a PASS
    ///
    /// One that a failed episode took on is closed only by a person, with --force.
    Done {
        /// The todo's id, such as t1, or 2027-01-02/t1 for an earlier day's
        id: String,
    },
}

impl Command {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let (today, force) = (Timestamp::now().local().day(), here.folder.force);
        match self {
            Self::List { all } => {
                let mut todos = todos::list(&here.folder.path, today)?;
                todos.retain(|todo| all || !todo.done || todo.day == today);
                if here.format.json {
                    here.ui.json(&todos);
                }
                for todo in todos.iter().filter(|_| !here.format.json) {
                    let mark = if todo.done { 'x' } else { ' ' };
                    here.ui.say(format_args!(
                        "- [{mark}] {} [{}]",
                        text::one_line(&todo.title),
                        text::one_line(&todo.id)
                    ));
                }
                Ok(Exit::DONE)
            }
            Self::Add { title, description, subtasks } => {
                [&title, &description]
                    .into_iter()
                    .chain(&subtasks)
                    .try_for_each(|text| here.folder.screen(text))?;
                let id = here.folder.exclusively(|folder| {
                    todos::add(folder, today, &title, &description, &subtasks)
                })?;
                here.did(&id, &id)
            }
            Self::Done { id } => {
                let name = here.folder.close_todo(&id, force)?;
                here.did(&name, format_args!("closed todo {name}"))
            }
        }
    }
}
