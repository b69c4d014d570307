//! Which page or action each address is.

use std::path::PathBuf;

use hyper::Method;
use maud::html;

use super::guard::Token;
use super::message::{Reply, Request};
use super::pages::{episodes, flight, flights, gate, inbox, log, missions, node, review, tracker};
use super::{artifacts, layout};
use crate::action::{Surroundings, Target};
use crate::flight::live::{Flights, Handle};
use crate::system::http;
use crate::{Error, Journal, Result};

/// One request that the guard has let in.
pub struct Visit<'a> {
    pub journal: &'a Journal,
    pub token: &'a Token,
    pub around: &'a Surroundings,
    pub request: &'a Request,
}

impl Visit<'_> {
    pub fn reply(&self) -> Reply {
        self.route().unwrap_or_else(|error| {
            let page = self.page(
                "",
                "That did not work",
                html! { h1 { "That did not work" } (layout::problem(&error)) },
            );
            Reply { status: layout::status_of(&error), ..page }
        })
    }

    fn route(&self) -> Result<Reply> {
        // hyper leaves out the body of a reply to HEAD.
        let method =
            if self.request.method == Method::HEAD { &Method::GET } else { &self.request.method };
        match (method, &self.request.segments()[..]) {
            (&Method::GET, []) => inbox::page(self),
            (&Method::POST, ["inbox", item, verb]) => self.act(Target::Item(item), verb, &[]),
            (&Method::GET, ["flights"]) => flights::page(self),
            (&Method::GET, ["flights", name]) => flight::page(self, name),
            (&Method::GET, ["flights", name, "review"]) => review::page(self, name),
            (&Method::GET, ["flights", name, "fallout", node]) => review::fallout(self, name, node),
            (&Method::GET, ["flights", name, "output", node, attempt]) => {
                node::output(self, name, node, attempt)
            }
            (&Method::POST, ["flights", name, verb]) => self.act_on_flight(name, verb),
            (&Method::GET, ["flights", name, "gates", node]) => gate::page(self, name, node, None),
            (&Method::POST, ["flights", name, "gates", node]) => gate::answer(self, name, node),
            (&Method::GET, ["artifacts", name, _key, path @ ..]) => {
                artifacts::serve(self, name, path)
            }
            (&Method::GET, ["episodes"]) => episodes::page(self),
            (&Method::GET, ["episodes", agent, episode]) => episodes::one(self, agent, episode),
            (&Method::POST, ["episodes", agent, verb]) => {
                self.act(Target::Agent(&episodes::locate(self, agent)?.1), verb, &["episodes"])
            }
            (&Method::GET, ["missions"]) => missions::page(self),
            (&Method::GET, ["missions", id]) => missions::one(self, id),
            (&Method::POST, ["missions", id, verb]) => {
                self.act(Target::Mission(id), verb, &["missions", id])
            }
            (&Method::GET, ["tracker"]) => tracker::page(self),
            (&Method::POST, ["tracker", name, verb]) => {
                self.act(Target::Tracker(&tracker::file_of(self, name)?), verb, &["tracker"])
            }
            (&Method::GET, ["log"]) => log::page(self),
            (&Method::GET, ["log", seq]) => log::one(self, seq),
            (&Method::GET, ["head"]) => Ok(Reply::text(200, &self.journal.head()?.to_string())),
            (&Method::GET, ["assets", "app.css"]) => {
                Ok(Reply::of("text/css", include_str!("assets/app.css")))
            }
            (&Method::GET, ["assets", "app.js"]) => {
                Ok(Reply::of("text/javascript", include_str!("assets/app.js")))
            }
            (&Method::GET, ["assets", "review.js"]) => {
                Ok(Reply::of("text/javascript", include_str!("assets/review.js")))
            }
            _ => Err(no_such_page()),
        }
    }

    /// The address of one of our pages, with the token.
    pub fn link(&self, path: &[&str], query: &[(&str, &str)]) -> String {
        let mut encoded = form_urlencoded::Serializer::new(String::new());
        encoded.append_pair("token", self.token.as_str()).extend_pairs(query);
        format!("{}?{}", http::path_of(path), encoded.finish())
    }

    /// The flight whose stream has this name.
    pub fn flight(&self, name: &str) -> Result<Handle<'_>> {
        self.flights().open(&format!("flight/{name}"))
    }

    /// The page belongs to no workspace.
    pub fn flights(&self) -> Flights<'_> {
        Flights { journal: self.journal, workspace: PathBuf::from("/") }
    }
}

pub fn no_such_page() -> Error {
    Error::not_found("there is no such page").hint("start from the inbox")
}
