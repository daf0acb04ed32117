//! The latest moves of a project's files, so that one which is made secret is known in the past too.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use crate::ProjectPath;
use crate::folder::{Folder, optional};

pub(crate) const MOVES: &str = "moves.json";
const MAX_MOVES: usize = 500;
const MAX_FORMER_PATHS: usize = 20;

/// Where a file was, each with when it left, in milliseconds since the Unix epoch.
pub(crate) type FormerPaths = BTreeMap<ProjectPath, i64>;

#[derive(Serialize, Deserialize)]
struct Move {
    from: ProjectPath,
    to: ProjectPath,
    at_ms: i64,
}

/// Call before the files move, each from the first path to the second.
pub(crate) fn record(private: &Folder, moves: &[(&ProjectPath, &ProjectPath)]) -> io::Result<()> {
    if moves.is_empty() {
        return Ok(());
    }
    let at_ms = jiff::Timestamp::now().as_millisecond();
    let new = moves.iter().map(|&(from, to)| Move { from: from.clone(), to: to.clone(), at_ms });
    let all: Vec<_> = new.chain(read(private)?).take(MAX_MOVES).collect();
    private.replace(MOVES, &serde_json::to_vec(&all)?)
}

pub(crate) fn former_paths(private: &Folder, path: &ProjectPath) -> io::Result<FormerPaths> {
    let (mut former, mut path) = (FormerPaths::new(), path.clone());
    for Move { from, to, at_ms } in read(private)? {
        if to == path && former.len() < MAX_FORMER_PATHS {
            former.entry(from.clone()).or_insert(at_ms);
            path = from;
        }
    }
    Ok(former)
}

/// Newest first. A damaged list counts as empty, so that it never stops a move.
fn read(private: &Folder) -> io::Result<Vec<Move>> {
    let stored = optional(private.read(MOVES))?;
    Ok(stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
}
