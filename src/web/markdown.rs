//! Markdown as a reader sees it. HTML, links and images in it stay text.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Parser, Tag};

use crate::base::text;

pub fn render(markdown: &str) -> Markup {
    let (mut page, mut closers) = (String::new(), Vec::new());
    let escaped = |text: &str| html! { (text::printable(text)) }.into_string();
    for (event, place) in Parser::new(markdown).into_offset_iter() {
        match event {
            // Agents write `__init__.py` far more often than they mean emphasis by underscores.
            Event::Start(tag @ (Tag::Emphasis | Tag::Strong))
                if markdown[place.start..].starts_with('_') =>
            {
                let marks = if tag == Tag::Strong { "__" } else { "_" };
                page += marks;
                closers.push(marks.into());
            }
            Event::Start(tag) => {
                let (name, after) = match tag {
                    Tag::Paragraph | Tag::HtmlBlock => ("p", String::new()),
                    Tag::Heading { .. } => ("h3", String::new()),
                    Tag::BlockQuote(_) => ("blockquote", String::new()),
                    Tag::CodeBlock(_) => ("pre", String::new()),
                    Tag::List(None) => ("ul", String::new()),
                    Tag::List(Some(_)) => ("ol", String::new()),
                    Tag::Item => ("li", String::new()),
                    Tag::Emphasis => ("em", String::new()),
                    Tag::Strong => ("strong", String::new()),
                    Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                        ("span", format!(" ({})", escaped(&dest_url)))
                    }
                    _ => ("span", String::new()),
                };
                page += &format!("<{name}>");
                closers.push(format!("{after}</{name}>"));
            }
            Event::End(_) => page += &closers.pop().unwrap_or_default(),
            Event::Code(code) => page += &format!("<code>{}</code>", escaped(&code)),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                page += &escaped(&text)
            }
            Event::SoftBreak | Event::HardBreak => page += "<br>",
            _ => {}
        }
    }
    html! { div.markdown { (PreEscaped(page)) } }
}
