//! Works out the id table of an archive, which nothing in it states.
//!
//! Most records have one possible length, so a wrong table soon meets records that do not fit. Each table is
//! scored on a few records of every id, and reading goes on until one leads.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use crate::format::FILE_HEADER_SIZE;
use crate::trailer::Trailer;
use crate::{Api, Event, IdTable, Process, Result, Store};

/// No table has more ids than this.
const ID_LIMIT: usize = 1024;
const LENGTHS_PER_ID: usize = 4;
const EVENTS_PER_ROUND: u64 = 1 << 16;

struct Candidate {
    table: IdTable,
    apis: Vec<Option<Api>>,
    score: i32,
}

pub(crate) fn id_table(process: &Process) -> Result<IdTable> {
    let known = IdTable::known_for(process.format().version);
    let mut candidates = candidates(process.format().version);
    let mut lengths = vec![Vec::new(); ID_LIMIT];
    let mut seen = 0;
    process.visit_from(FILE_HEADER_SIZE, |event| {
        if let Some(lengths) = lengths.get_mut(usize::from(event.id))
            && lengths.len() < LENGTHS_PER_ID
            && !lengths.contains(&event.payload.len())
        {
            lengths.push(event.payload.len());
            for candidate in &mut candidates {
                candidate.score += score(process, &candidate.apis, event);
            }
        }
        seen += 1;
        if event.id == Trailer::ID || (seen % EVENTS_PER_ROUND == 0 && is_settled(&candidates)) {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    })?;
    let best = candidates
        .iter()
        .min_by_key(|candidate| Reverse(candidate.score));
    Ok(best.map_or(known[0], |candidate| candidate.table))
}

/// The version's known tables come first, which wins ties, and start a point ahead, which outweighs one
/// record that fits another table by chance.
fn candidates(version: u16) -> Vec<Candidate> {
    let known = IdTable::known_for(version);
    let others = IdTable::possible_for(version)
        .into_iter()
        .filter(|table| !known.contains(table));
    let tables = known.iter().copied().chain(others);
    tables
        .map(|table| Candidate {
            table,
            apis: table.apis(),
            score: known.contains(&table).into(),
        })
        .collect()
}

fn score(process: &Process, apis: &[Option<Api>], event: &Event) -> i32 {
    let mut event = *event;
    let Some(&api) = apis.get(usize::from(event.id)) else {
        return -1;
    };
    event.api = api;
    match event.layout() {
        None => 0,
        layout if !event.fills(layout) => -2,
        // The fat binary's id is what tells dispatch tables apart, and its blob proves it.
        _ if event.name() == "__hipRegisterFatBinary" && names_a_blob(process, &event) => 3,
        _ => 1,
    }
}

fn names_a_blob(process: &Process, event: &Event) -> bool {
    event
        .hash("blob_hash")
        .is_some_and(|hash| process.open(Store::Blobs, hash).is_ok())
}

fn is_settled(candidates: &[Candidate]) -> bool {
    let best = candidates
        .iter()
        .map(|candidate| candidate.score)
        .max()
        .unwrap_or(0);
    // The head start of a known table is no evidence.
    let mut leaders = candidates
        .iter()
        .filter(|candidate| candidate.score >= best - 1);
    let first = leaders.next().map_or(&[][..], |candidate| &candidate.apis);
    leaders.all(|other| other.apis.starts_with(first) || first.starts_with(&other.apis))
}
