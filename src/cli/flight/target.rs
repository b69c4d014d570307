//! The flight and the nodes that a command is about. The flight may be left out, and an id cut short.

use crate::cli::Context;
use crate::flight::graph::Id;
use crate::flight::live::Handle;
use crate::{Error, ErrorKind, Result};

#[derive(clap::Args)]
pub struct Target {
    /// The flight [default: this workspace's newest]
    flight: Option<String>,
}

impl Target {
    pub fn open<'a>(&self, cx: &'a Context<'_>) -> Result<Handle<'a>> {
        self.flight.as_ref().map_or_else(|| cx.flights()?.current(), |name| cx.flight(name))
    }

    /// The flight and the `nodes` that follow it. A first word that names no flight is a node too.
    pub fn open_at<'a>(
        &self,
        cx: &'a Context<'_>,
        nodes: impl IntoIterator<Item = String>,
    ) -> Result<(Handle<'a>, Vec<Id>)> {
        let mut nodes = Vec::from_iter(nodes);
        let handle = match (self.open(cx), &self.flight) {
            (Err(error), Some(word)) if error.kind() == ErrorKind::NotFound => {
                let handle = cx.flights()?.current().map_err(|it| {
                    if it.kind() == ErrorKind::NotFound { error.clone() } else { it }
                })?;
                let route = handle.flight().route();
                route.find(&route.complete(word)?).ok_or(error)?;
                nodes.insert(0, word.clone());
                handle
            }
            (found, _) => found?,
        };
        let ids = nodes
            .iter()
            .map(|start| handle.flight().route().complete(start))
            .collect::<Result<_>>()?;
        Ok((handle, ids))
    }

    /// [`open_at`](Self::open_at), for a command that may be about one node.
    pub fn open_near<'a>(
        &self,
        cx: &'a Context<'_>,
        node: Option<String>,
    ) -> Result<(Handle<'a>, Option<Id>)> {
        match node {
            Some(node) => self.open(cx).and_then(|handle| {
                handle.flight().route().complete(&node).map(|id| (handle, Some(id)))
            }),
            None => self.open_at(cx, None).map(|(handle, mut ids)| (handle, ids.pop())),
        }
    }

    /// The flight and the one node that a command needs. A flight of one leg needs no more than its own name.
    pub fn open_node<'a>(
        &self,
        cx: &'a Context<'_>,
        node: Option<String>,
    ) -> Result<(Handle<'a>, Id)> {
        let (handle, id) = self.open_near(cx, node)?;
        let id = id.map_or_else(|| only_node(&handle), Ok)?;
        Ok((handle, id))
    }

    /// The last word of a command that ends in something other than a node, with the flight before it.
    pub fn before<T: From<String>>(self, last: Option<T>) -> (Self, Option<T>) {
        match last {
            Some(last) => (self, Some(last)),
            None => (Self { flight: None }, self.flight.map(T::from)),
        }
    }
}

pub fn only_node(handle: &Handle<'_>) -> Result<Id> {
    let route = handle.flight().route();
    route.nodes().next().filter(|_| route.len() == 1).map(|ix| route.id(ix).clone()).ok_or_else(
        || {
            let ids = crate::base::text::quoted_list(route.nodes().map(|ix| route.id(ix)));
            Error::input("no node is named").hint(format!("name one of {ids}"))
        },
    )
}
