//! Ralph's `prd.json`. A node is a story that does not pass yet.

use std::collections::BTreeMap;

use serde_json::Value;

use super::json;
use super::outline::{Outline, State, Step};

const KNOWN: &[&str] = &["id", "title", "acceptanceCriteria", "priority", "passes", "dependsOn"];

pub fn fits(values: &[Value]) -> bool {
    matches!(values, [file] if json::get(file, "userStories").is_some_and(Value::is_array))
}

pub fn read(file: &Value) -> Outline {
    let mut outline = Outline::default();
    let mut about = ["description", "project"].map(|key| json::text(file, key)).into_iter();
    outline.thesis = about.find(|text| !text.is_empty()).unwrap_or_default();
    let stories = json::list(file, "userStories").iter().zip(1..);
    let mut stories: Vec<_> = stories.map(|(it, place)| (json::rank(it), place, it)).collect();
    stories.sort_by(|a, b| a.0.total_cmp(&b.0));

    let (mut positions, mut renamed, mut unsure) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (at, (_, place, story)) in stories.iter().enumerate() {
        let mut id = json::text(story, "id");
        if id.is_empty() || positions.contains_key(&id) {
            id = format!("story {place}");
            renamed.push(id.clone());
        }
        positions.insert(id.clone(), at);
        let passes = json::keyword(story, "passes");
        unsure.extend((passes != "true" && passes != "false").then(|| id.clone()));
        outline.add(
            Step {
                name: id.clone(),
                state: if passes == "true" { State::Finished } else { State::Open },
                title: story.as_str().map_or_else(|| json::text(story, "title"), String::from),
                text: json::all_text(story, &["description"], KNOWN),
                done_condition: json::text(story, "acceptanceCriteria"),
                source: vec![id.clone()],
                ..Step::default()
            }
            .known_as(&id),
        );
        outline.done += usize::from(passes == "true");
    }
    outline.note_all("named by their place, because their id is missing or repeated", renamed);
    outline.note_all(r#"taken as open, because "passes" is neither true nor false"#, unsure);

    if stories.iter().all(|(.., story)| json::get(story, "dependsOn").is_none()) {
        outline.order((0..stories.len()).map(|at| vec![at]));
    }
    let mut dangling = Vec::new();
    for ((.., story), step) in stories.iter().zip(&mut outline.steps) {
        for wanted in json::list(story, "dependsOn").iter().map(json::words) {
            match positions.get(&wanted) {
                Some(before) => step.waits_for.push(*before),
                None => dangling.push(format!("{} on {wanted}", step.name)),
            }
        }
    }
    outline.note_all("dependencies on stories that are not there", dangling);
    outline
}
