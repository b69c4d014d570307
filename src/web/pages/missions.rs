use maud::{Markup, html};

use crate::Result;
use crate::mission::Mission;
use crate::mission::record::{Record, Stage};
use crate::web::layout::{Tone, ago, badge, command, empty, facts};
use crate::web::message::Reply;
use crate::web::routes::Visit;

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let records: Vec<Record> = visit.journal.store.read(|view| {
        let newest_first = view.located::<Mission>()?.into_iter().rev();
        newest_first
            .map(|(entry, _)| Ok(view.load::<Mission>(&entry.stream)?.state()?.record.clone()))
            .collect()
    })?;
    Ok(visit.page(
        "missions",
        "Missions",
        html! {
            h1 { "Missions" }
            div #missions data-live {
                @if records.is_empty() { (empty("No missions yet", "contrail mission create")) }
                ul.cards { @for record in &records { (card(record)) } }
            }
        },
    ))
}

fn card(
    Record {
        id, state, prepared_at, prompt, trace, episode, launcher, launch, observations, ..
    }: &Record,
) -> Markup {
    let tone = match state {
        Stage::Prepared => Tone::Asking,
        Stage::Launched => Tone::Busy,
        Stage::Returned => Tone::Good,
    };
    html! {
        li class={ "card " (tone.class()) } {
            div.about {
                p.meta { (badge(tone, state)) span { "prepared " (ago(*prepared_at)) } }
                h2 { (id) }
                (facts([
                    ("Prompt", Some(prompt.reference.clone())),
                    ("Trace", Some(trace.reference.clone())),
                    ("Episode", Some(episode.r#ref.clone())),
                    ("Session", launcher.session.clone()),
                    ("On the word of", launch.as_ref().and_then(|it| it.authorized_by.clone())),
                    ("Relayed by", launch.as_ref().and_then(|it| it.relayed_by.clone())),
                ]))
                ol.steps {
                    @for it in observations {
                        li { strong { (it.kind) } " " (it.summary.as_deref().unwrap_or_default()) " " @if !it.ok { (badge(Tone::Bad, "not sent")) } }
                    }
                }
                @if *state == Stage::Prepared { (command(&format!("contrail mission launch {id} --authorized-by WHO"))) }
            }
        }
    }
}
