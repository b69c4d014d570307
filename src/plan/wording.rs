//! What a heading's words say of its section. Structure decides first, and these settle the rest.

/// With a number after it, each of these names a piece of work.
const STEPS: &str = "task step phase stage milestone story unit chunk sprint iteration pr \
    schritt aufgabe fase etapa paso passo tarea tarefa étape tâche этап шаг задача фаза \
    阶段 步骤 任务 フェーズ ステップ タスク 단계";
/// The words for steps that are not split by the steps below them.
const WHOLE_STEPS: &str = "task story unit aufgabe tarea tarefa tâche задача 任务 タスク";

/// A heading that has one of these phrases, or is one of these, is not about tonight's work.
const NOT_NOW_PHRASES: &str = "out of scope|not in scope|wont do|will not do|wont fix|not doing|non goals|maybe later|\
    nice to have|nice to haves|not planned|not now|on hold|parking lot|post completion|post mvp|future ideas|future work|\
    future enhancements|future improvements|future considerations|future features|future plans|future extensions";
const NOT_NOW: &str = "future|later|maybe|someday|someday maybe|ideas|deferred|dropped|postponed|icebox|blocked|cancelled|\
    rejected|wontfix|wishlist|stretch goals|open questions|questions";
const CRITERIA_PHRASES: &str = "success criteria|acceptance criteria|exit criteria|completion criteria|done criteria|\
    definition of done|done when|success metrics|akzeptanzkriterien|criterios de aceptación|验收标准";
const CRITERIA: &str = "acceptance|acceptance checklist|verification|verification checklist|how to verify|criteria|dod|abnahme|验收";
const DONE: &str = "done|complete|completed|finished|shipped";
/// What a list of work is headed by, where nothing else marks it as one.
const WORK: &str = "tasks|tasks subtasks|todo|to do|steps|checklist|work|plan|planned|changes|key changes|proposed changes|\
    implementation|implementation steps|implementation plan|next steps|action items|approach";
const ARTICLES: &str = "a an the";
const FILLERS: &str = "and as at by for from in into is of on or that to when with";

/// What the lines of a section are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Work,
    Criteria,
    NotNow,
}

/// How a title such as `Task 3: Add export` or `2.1 Parser` is numbered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    /// Blank before a bare number.
    pub word: String,
    pub number: String,
}

/// The words of a title, in lower case.
pub fn words(title: &str) -> Vec<String> {
    let title = title.replace(['\'', '’'], "");
    let words = title.split(|c: char| !c.is_alphanumeric() && c != '.');
    let words = words.map(|word| word.trim_matches('.').to_lowercase());
    words.filter(|word| !word.is_empty()).collect()
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

impl Label {
    /// The label that `title` opens with, and the words after it.
    pub fn split(title: &str) -> (Option<Self>, Vec<String>) {
        let mut words = words(title);
        let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
        let is_letter = |word: &str| word.len() == 1 || word.chars().all(|c| "ivx".contains(c));
        let (label, taken) = match words.as_slice() {
            [number, ..] if is_number(number) => (Some((String::new(), number.clone())), 1),
            [word, number, ..]
                if is_number(number) || is_listed(STEPS, word) && is_letter(number) =>
            {
                (Some((word.clone(), number.clone())), 2)
            }
            [joined, ..] => {
                let (word, number) =
                    joined.split_at(joined.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
                let label = is_listed(STEPS, word).then(|| (word.into(), number.into()));
                let taken = usize::from(label.is_some());
                (label, taken)
            }
            [] => (None, 0),
        };
        (label.map(|(word, number)| Self { word, number }), words.split_off(taken))
    }

    pub fn is_step(&self) -> bool {
        is_listed(STEPS, &self.word)
    }

    pub fn is_whole(&self) -> bool {
        is_listed(WHOLE_STEPS, &self.word)
    }
}

/// `title` without its remark in brackets, and that remark.
fn split_remark(title: &str) -> (&str, &str) {
    title.split_once(['(', '（']).unwrap_or((title, ""))
}

fn is_one_of(list: &str, words: &[String]) -> bool {
    let phrase = words.join(" ");
    list.split('|').any(|it| it == phrase)
}

fn has_one_of(list: &str, words: &[String]) -> bool {
    let phrase = format!(" {} ", words.join(" "));
    list.split('|').any(|it| phrase.contains(&format!(" {it} ")))
}

impl Purpose {
    /// `None` if the heading says nothing of it. `Task 4: Verify acceptance criteria` is work.
    pub fn of(heading: &str) -> Option<Self> {
        let (subject, remark) = split_remark(heading);
        let ((label, subject), remark) = (Label::split(subject), words(remark.split(')').next()?));
        let is_step = label.as_ref().is_some_and(Label::is_step);
        let says = |phrases, whole| {
            !is_step && subject.len() <= 6 && has_one_of(phrases, &subject)
                || is_one_of(whole, &subject)
                || is_one_of(phrases, &subject)
        };
        if says(NOT_NOW_PHRASES, NOT_NOW)
            || is_one_of(NOT_NOW, &remark)
            || is_one_of(NOT_NOW_PHRASES, &remark)
        {
            Some(Self::NotNow)
        } else {
            (label.is_none_or(|it| !it.is_step()) && says(CRITERIA_PHRASES, CRITERIA))
                .then_some(Self::Criteria)
        }
    }
}

/// Whether a title, or a line such as `**Status:** Complete`, says that its work is done.
pub fn says_done(title: &str) -> bool {
    let (all, remark) = (words(title), words(split_remark(title).1));
    let status = all.strip_prefix(&["status".into()]).unwrap_or(&all);
    let last = title.rsplit([' ', '[']).next().unwrap_or_default().trim_matches([']', '*']);
    ["✅", "✔", "✓", "[x]", "[X]", "~~"].iter().any(|mark| title.contains(mark))
        || is_one_of(DONE, status)
        || is_one_of(DONE, &remark)
        || last == last.to_uppercase() && is_one_of(DONE, &words(last))
}

pub fn heads_work(heading: &str) -> bool {
    let subject = Label::split(split_remark(heading).0).1;
    let is_plural_step =
        |word: &String| word.strip_suffix('s').is_some_and(|it| is_listed(STEPS, it));
    is_one_of(WORK, &subject) || subject.len() <= 3 && subject.iter().any(is_plural_step)
}

/// A short name for what `title` is about: `add-export`, for `Step 2: Add an export`.
pub fn name_for(title: &str) -> String {
    const MOST_CHARS: usize = 30;
    let title = title.trim_end_matches("[x]");
    let (label, mut kept) = Label::split(title);
    match label {
        Some(label) if label.is_step() && !Label::split(split_remark(title).0).1.is_empty() => {
            kept = Label::split(split_remark(title).0).1
        }
        Some(_) | None => {
            kept = Some(words(split_remark(title).0)).filter(|it| !it.is_empty()).unwrap_or(kept)
        }
    }
    let is_bare = kept.len() <= 2;
    kept.retain(|word| is_bare && word.len() == 1 || !is_listed(ARTICLES, word));
    let mut chars = 0;
    let fitting = kept.iter().take(5).take_while(|word| {
        chars += word.chars().count() + 1;
        chars <= MOST_CHARS + 1
    });
    kept.truncate(fitting.count().max(1));
    while kept.len() > 1 && kept.pop_if(|word| is_listed(FILLERS, word)).is_some() {}
    kept.join("-")
}
