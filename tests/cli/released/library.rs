//! Each public item of the released library, with its type. This stops compiling if one changes.

#![allow(clippy::type_complexity)]

use std::fmt::{Debug, Display};
use std::fs::File;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use contrail::{
    Actor, Digest, Draft, Error, ErrorKind, Event, Head, Imported, Journal, Point, Query, Replayed,
    Result, Role, StreamId, Timestamp, Tip, Verified,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

macro_rules! items {
    ($($item:expr => $type:ty;)*) => { $(const _: $type = $item;)* };
}

macro_rules! fields {
    ($($owner:ty { $($field:ident: $type:ty),* })*) => {
        $($(const _: fn($owner) -> $type = |it| it.$field;)*)*
    };
}

macro_rules! traits {
    ($($type:ty: [$($bound:tt)*])*) => {$(const _: fn() = || {
        fn has<T: Send + Sync + Unpin + $($bound)*>() {}
        has::<$type>();
    };)*};
}

items! {
    Journal::new => fn(PathBuf, Actor) -> Journal;
    Journal::lock_wait => fn(Journal, Duration) -> Journal;
    Journal::allow_credentials => fn(Journal, bool) -> Journal;
    Journal::append => fn(&Journal, Draft) -> Result<Event>;
    Journal::append_all => fn(&Journal, Vec<Draft>) -> Result<Vec<Event>>;
    Journal::for_each => fn(&Journal, &Query, fn(Event)) -> Result<()>;
    Journal::events => fn(&Journal, &Query) -> Result<Vec<Event>>;
    Journal::streams => fn(&Journal) -> Result<Vec<Tip>>;
    Journal::head => fn(&Journal) -> Result<Head>;
    Journal::replay => fn(&Journal, &StreamId, Option<Point>) -> Result<Replayed>;
    Journal::verify => fn(&Journal, Option<Head>) -> Result<Verified>;
    Journal::export => fn(&Journal, Option<&StreamId>, File) -> Result<()>;
    Journal::import => fn(&Journal, File) -> Result<Imported, Error>;
    Actor::person => fn(String) -> Actor;
    Actor::worker => fn(String) -> Actor;
    Actor::name => fn(&Actor) -> &str;
    Actor::role => fn(&Actor) -> Role;
    Draft::new => fn(&str, &str, &str) -> Result<Draft>;
    Draft::key => fn(Draft, String) -> Draft;
    Draft::expect_version => fn(Draft, u64) -> Draft;
    Error::kind => fn(&Error) -> ErrorKind;
    Error::hints => fn(&Error) -> &[String];
    Event::data => fn(&Event) -> &str;
    Replayed::version => fn(&Replayed) -> u64;
    Replayed::state => fn(&Replayed) -> &str;
    |it| it.files().next() => fn(&Replayed) -> Option<(&Path, &str)>;
    StreamId::kind => fn(&StreamId) -> &str;
    StreamId::name => fn(&StreamId) -> &str;
    StreamId::as_str => fn(&StreamId) -> &str;
    Timestamp::unix_millis => fn(Timestamp) -> i64;
    Point::Version => fn(u64) -> Point;
    Point::Time => fn(Timestamp) -> Point;
    [Role::Person, Role::Driver, Role::Worker] => [Role; 3];
    [ErrorKind::Failed, ErrorKind::Damaged, ErrorKind::Input, ErrorKind::NotFound] => [ErrorKind; 4];
    [ErrorKind::Busy, ErrorKind::Conflict, ErrorKind::Refused, ErrorKind::Credential] => [ErrorKind; 4];
}

fields! {
    Event { seq: u64, format: u32, stream: StreamId, version: u64, event_type: String }
    Event { at: Timestamp, actor: Actor, key: Option<String>, prev: Digest, hash: Digest }
    Head { seq: u64, hash: Digest }
    Imported { added: u64, skipped: u64, streams: Vec<StreamId> }
    Query { stream: Option<String>, event_type: Option<String>, actor: Option<String> }
    Query { since: Option<Timestamp>, until: Option<Timestamp>, grep: Option<String>, last: Option<usize> }
    Tip { stream: StreamId, version: u64, seq: u64 }
    Verified { head: Head, streams: usize }
}

traits! {
    Actor: [Clone + Debug + Eq + Serialize + JsonSchema]
    Digest: [Copy + Debug + Default + Display + FromStr + Hash + Ord + Serialize + DeserializeOwned + JsonSchema]
    Draft: [Clone + Debug]
    Error: [Clone + Eq + std::error::Error]
    ErrorKind: [Copy + Debug + Eq]
    Event: [Clone + Debug + Eq + Serialize + JsonSchema]
    Head: [Copy + Debug + Default + Display + Eq + FromStr + Serialize + DeserializeOwned]
    Imported: [Debug + Default + Serialize]
    Journal: [Sized]
    Point: [Copy + Debug + Eq]
    Query: [Clone + Debug + Default]
    Replayed: [Debug]
    Role: [Copy + Debug + Display + Eq + Serialize + DeserializeOwned + JsonSchema]
    StreamId: [Clone + Debug + Display + FromStr + Hash + Ord + TryFrom<String> + Into<String>]
    StreamId: [Serialize + DeserializeOwned + JsonSchema]
    Timestamp: [Copy + Debug + Display + FromStr + Ord + Serialize + DeserializeOwned + JsonSchema]
    Tip: [Clone + Debug + Eq + Serialize]
    Verified: [Copy + Debug + Serialize]
}
