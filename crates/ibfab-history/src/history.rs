//! Answers queries from the stores of one or more subnet managers.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use ibfab_text::natural_cmp;
use ibfab_topo::NodeLabel;
use ibfab_wire::{Guid, Lid, PortNum};
use serde::Serialize;

use crate::store::{Name, Reader};
use crate::{Entry, Error, NameError, Query, Subject, changes};

const PREFIX: &str = "ibfab-history-";
const SUFFIX: &str = ".sqlite";
const MOST_CHOICES: usize = 8;

/// The stores of one or more managers, opened to be read. Their managers may be running.
#[derive(Debug)]
pub struct History {
    stores: Vec<Reader>,
    skipped: Vec<Error>,
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Story {
    /// What happened, the oldest first.
    pub entries: Vec<Entry>,
    /// Whether the query's limit left earlier entries out.
    pub has_earlier: bool,
}

impl History {
    /// The store that the manager on the port with this GUID keeps in its cache folder.
    pub fn file_in(folder: &Path, port: Guid) -> PathBuf {
        folder.join(format!("{PREFIX}{port}{SUFFIX}"))
    }

    /// Opens the stores of all the managers that have used this cache folder.
    ///
    /// # Errors
    /// If there is none that can be read.
    pub fn in_folder(folder: &Path) -> Result<Self, Error> {
        let entries = folder.read_dir().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => Error::Missing(folder.into()),
            _ => Error::Failed { path: folder.into(), cause: error.to_string() },
        })?;
        let is_store = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
        let named = entries.flatten().filter(|it| it.file_name().to_str().is_some_and(is_store));
        let mut files: Vec<_> = named.map(|entry| entry.path()).collect();
        files.sort();
        let mut history = Self { stores: Vec::new(), skipped: Vec::new() };
        for file in files {
            match Reader::open(&file) {
                Ok(store) => history.stores.push(store),
                Err(error) => history.skipped.push(error),
            }
        }
        if history.stores.is_empty() {
            return Err(history.skipped.pop().unwrap_or(Error::Missing(folder.into())));
        }
        Ok(history)
    }

    /// Why [`in_folder`](Self::in_folder) left stores out. Tell the reader, whose story lacks them.
    pub fn skipped(&self) -> &[Error] {
        &self.skipped
    }

    /// Opens these stores, such as those copied from a master and its standby.
    ///
    /// # Errors
    /// If one cannot be read.
    pub fn open(files: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let stores = files.into_iter().map(|file| Reader::open(file.as_ref()));
        Ok(Self { stores: stores.collect::<Result<_, _>>()?, skipped: Vec::new() })
    }

    /// What a person means by `name`, with or without a `port`, which may also be given as `name[3]`.
    ///
    /// A name is a description, a host name, a node's or port's GUID, or the LID that a port last
    /// had. A former description serves if no node has it now. A host name without a port stands
    /// for all of that host's adapters.
    ///
    /// # Errors
    /// If no node fits or several do, or if the port has never had a cable.
    pub fn find(&self, name: &str, port: Option<PortNum>) -> Result<Subject, NameError> {
        let split = name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let split = split.and_then(|(node, number)| Some((node, number.parse().ok()?)));
        let subject = match (self.find_whole(name, port), split) {
            (Err(NameError::Unknown(_)), Some((node, number))) if port.is_none() => {
                self.find_whole(node, Some(number))
            }
            (found, _) => found,
        }?;
        let port = subject.port.filter(|&it| it != PortNum::MANAGEMENT);
        if let Some(port) = port
            && !self.gather(|store| store.ports_of(subject.nodes[0]))?.contains(&port)
        {
            return Err(NameError::UnknownPort { name: name.into(), port });
        }
        Ok(Subject { port, ..subject })
    }

    fn find_whole(&self, name: &str, port: Option<PortNum>) -> Result<Subject, NameError> {
        let names = self.gather(Reader::names)?;
        let is_whole = |it: &Name| it.description.trim() == name;
        let is_host = |it: &Name| {
            let word = it.description.split_whitespace().next().unwrap_or_default();
            let managed = it.description.strip_prefix("MF0;").and_then(|it| it.rsplit_once(':'));
            word == name
                || word.split('.').next() == Some(name)
                || managed.is_some_and(|it| it.0 == name)
        };
        for (is_current, by_host) in [(true, false), (true, true), (false, false), (false, true)] {
            let fits = |it: &Name| if by_host { is_host(it) } else { is_whole(it) };
            let found = names.iter().filter(|it| it.is_current == is_current && fits(it));
            let found: BTreeMap<_, _> =
                found.map(|it| (it.node, it.description.as_str())).collect();
            if !found.is_empty() {
                return choose(name, &found, port);
            }
        }

        let digits = name.strip_prefix("lid:").unwrap_or(name);
        let lid = digits.parse::<Lid>().ok().filter(|_| digits.len() <= "0xffff".len());
        let guid = name.parse::<Guid>().ok().filter(|_| lid.is_none());
        if let Some(node) = guid.filter(|&guid| names.iter().any(|it| it.node == guid)) {
            return Ok(Subject { nodes: vec![node], port });
        }
        let owners = self.gather(|store| store.owners(lid, guid))?;
        let &(_, own_port) = owners.first().ok_or_else(|| NameError::Unknown(name.into()))?;
        let named = names.iter().filter(|it| owners.iter().any(|&(node, _)| node == it.node));
        let found = named.map(|it| (it.node, it.description.as_str())).collect();
        choose(name, &found, port.or(Some(own_port)))
    }

    /// What happened.
    ///
    /// # Errors
    /// If a store cannot be read.
    pub fn story(&self, query: &Query) -> Result<Story, Error> {
        let mut entries = Vec::<Entry>::new();
        for mut more in self.gather(|store| Ok(vec![store.entries(query)?]))? {
            // One store may be a copy of another.
            let known: HashSet<_> =
                entries.iter().map(|it| (it.time, it.summary.as_str())).collect();
            more.retain(|it| !known.contains(&(it.time, it.summary.as_str())));
            entries.append(&mut more);
        }
        entries.sort_by_key(|entry| entry.time);
        Ok(Story::latest(entries, query.limit))
    }

    /// What is not as it was when the query's period began: the last entry for each node that came,
    /// went or was renamed, each cable that came, went, was held, got a verdict or changed its
    /// rate, and each
    /// port with another LID. What changed and changed back is left out.
    ///
    /// # Errors
    /// If a store cannot be read.
    pub fn changes(&self, query: &Query) -> Result<Story, Error> {
        let all = query.clone().limited_to(usize::MAX);
        let during = all.clone().of_kinds(changes::CHANGES.into_iter().chain(changes::STATES));
        let until = query.since.saturating_sub(1);
        let before = Query { since: i64::MIN, until, ..all.of_kinds(changes::STATES) };
        let mut entries =
            changes::lasting(&self.story(&before)?.entries, &self.story(&during)?.entries);
        entries.retain(|entry| query.wants(entry.kind));
        Ok(Story::latest(entries, query.limit))
    }

    fn gather<T>(
        &self,
        ask: impl Fn(&Reader) -> rusqlite::Result<Vec<T>>,
    ) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        for store in &self.stores {
            all.extend(ask(store).map_err(|error| Error::of(store.path(), &error))?);
        }
        Ok(all)
    }
}

/// Nodes whose descriptions all differ are the adapters of one host, or the chips of one switch.
fn choose(
    name: &str,
    found: &BTreeMap<Guid, &str>,
    port: Option<PortNum>,
) -> Result<Subject, NameError> {
    let mut nodes: Vec<_> = found.iter().collect();
    nodes.sort_by(|one, other| natural_cmp(one.1, other.1));
    let are_one_machine = port.is_none() && nodes.windows(2).all(|pair| pair[0].1 != pair[1].1);
    if nodes.len() == 1 || are_one_machine {
        return Ok(Subject { nodes: found.keys().copied().collect(), port });
    }
    let choices =
        nodes.iter().take(MOST_CHOICES).map(|&(&guid, &it)| NodeLabel::new(guid, it).to_string());
    Err(NameError::Ambiguous { name: name.into(), count: nodes.len(), choices: choices.collect() })
}

impl Story {
    fn latest(mut entries: Vec<Entry>, limit: usize) -> Self {
        let surplus = entries.len().saturating_sub(limit);
        entries.drain(..surplus);
        Self { entries, has_earlier: surplus > 0 }
    }
}
