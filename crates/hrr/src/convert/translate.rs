//! Rewrites one event for another version.
//!
//! A record takes the target's layout if that loses nothing and invents nothing. Otherwise it keeps its own,
//! which readers can tell by its length, unless the target's readers would misread it: that is a refusal.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use crate::records::HEADER_SIZE;
use crate::{Api, ArgumentKind, Event, Field, FieldKind, Format, Launch, Layout, Process, Tail};

const TWO_READINGS: &str = "version 3 does not say whether the grid counts work-groups or work-items. \
    wavetrap will still weigh both readings; other tools take it for work-groups";
const POINTER_OFFSETS: &str = "version 3 has no place for the offsets of pointers within an argument. \
    The argument's bytes are kept";
const KEPT_OLD: &str = "the newer layout needs data that was not recorded, so the older one is kept. \
    Other tools skip such a record";
const KEPT_NEW: &str = "the older layout has no place for some of the data, so the newer one is kept. \
    Other tools ignore the extra bytes";
const KEPT_UNKNOWN: &str =
    "the record is malformed or its layout is unknown, so its bytes are kept as they are";

type Refusal = String;

pub(super) struct Translator {
    source: Format,
    target: Format,
    ids: Vec<Option<u16>>,
    target_id_count: usize,
    plain_launch: Option<Api>,
    grids_are_ambiguous: bool,
    /// The threads whose last call ended a `<<<>>>` configuration, so that their next grid counts work-groups.
    configured: HashSet<u64>,
    /// For each call and remark: how many events, and the first of them.
    remarks: BTreeMap<(&'static str, &'static str), (u64, u64)>,
}

impl Translator {
    pub fn new(process: &Process, target: Format) -> Translator {
        Translator {
            source: process.format(),
            target,
            ids: target.table.ids(),
            target_id_count: target.table.apis().len(),
            plain_launch: Api::named("hipModuleLaunchKernel"),
            grids_are_ambiguous: process.captured_version() == 3 && target.version > 3,
            configured: HashSet::new(),
            remarks: BTreeMap::new(),
        }
    }

    /// The id and the payload of `event` in the target.
    pub fn translate<'a>(&mut self, event: &Event<'a>) -> Result<(u16, Cow<'a, [u8]>), Refusal> {
        let Some(api) = event.api else {
            let stays_unknown = self.source.table == self.target.table
                || usize::from(event.id) >= self.target_id_count;
            let taken = || format!("its id, {}, means another call there", event.id);
            return stays_unknown
                .then_some((event.id, event.payload.into()))
                .ok_or_else(taken);
        };
        self.watch_grids(event);
        let (api, payload) = match event.launch() {
            Some(Ok(launch)) => self.launch(event, api, launch)?,
            Some(Err(_)) => (api, self.keep(event, KEPT_UNKNOWN)),
            None => (api, self.fixed(event, api)?),
        };
        if HEADER_SIZE + payload.len() > self.target.record_limit() as usize {
            return Err("the record is too long".into());
        }
        let absent = || format!("id table {} lacks the call", self.target.table);
        Ok((self.ids[api.index()].ok_or_else(absent)?, payload))
    }

    pub fn remarks(self) -> Vec<String> {
        let remarks = self.remarks.into_iter();
        remarks
            .map(|((call, remark), (count, first))| {
                format!("{count} x {call}, first at event {first}: {remark}")
            })
            .collect()
    }

    fn watch_grids(&mut self, event: &Event) {
        if !self.grids_are_ambiguous {
            return;
        }
        if event.name() == "__hipPopCallConfiguration" {
            self.configured.insert(event.thread);
        } else if !self.configured.remove(&event.thread)
            && let Some(Ok(launch)) = event.launch()
            && launch.block != [1; 3]
            && launch
                .grid
                .iter()
                .zip(launch.block)
                .all(|(grid, block)| grid.is_multiple_of(block))
        {
            self.remark(event, TWO_READINGS);
        }
    }

    fn launch<'a>(
        &mut self,
        event: &Event,
        mut api: Api,
        mut launch: Launch,
    ) -> Result<(Api, Cow<'a, [u8]>), Refusal> {
        if !is_launch(api.layout(self.target.version)) {
            if api.name().contains("Cooperative") {
                return Err(
                    "a cooperative launch has no name or arguments before version 6".into(),
                );
            }
            api = self.plain_launch.unwrap_or(api);
        }
        let arguments = launch.kernel.arguments.iter_mut();
        let mut structs = arguments
            .filter(|argument| matches!(argument.kind, ArgumentKind::Struct(_)))
            .peekable();
        if self.target.version == 3 && self.source.version > 3 && structs.peek().is_some() {
            structs.for_each(|argument| argument.kind = ArgumentKind::Value);
            self.remark(event, POINTER_OFFSETS);
        }
        let payload = launch
            .encode(self.target.version)
            .map_err(|error| error.0)?;
        Ok((api, payload.into()))
    }

    fn fixed<'a>(&mut self, event: &Event<'a>, api: Api) -> Result<Cow<'a, [u8]>, Refusal> {
        self.check_side_data(event)?;
        let (from, to) = match (event.layout(), api.layout(self.target.version)) {
            (from, to) if from == to => return Ok(event.payload.into()),
            (Some(from), Some(to)) if event.fills(Some(from)) => (from, to),
            _ => return Ok(self.keep(event, KEPT_UNKNOWN)),
        };
        match relay(event, from, to) {
            Some(payload) => Ok(payload.into()),
            None if self.target.version >= 6 => Ok(self.keep(event, KEPT_OLD)),
            None if from.fields.starts_with(&to.fields) => Ok(self.keep(event, KEPT_NEW)),
            None => Err("its fields have no place in the older layout".into()),
        }
    }

    fn check_side_data(&self, event: &Event) -> Result<(), Refusal> {
        if self.target.version < 13 && event.graph_snapshots() != Ok(Vec::new()) {
            return Err("a graph launch's snapshots of pinned memory need version 13".into());
        }
        let loses_flag = self.source.packs_blobs() && !self.target.packs_blobs();
        if loses_flag
            && event.get("d2h_hash_lo").is_some()
            && event.hash("blob_hash").or(event.hash("d2h_hash")).is_some()
        {
            return Err("the packed rows of a 2-D or 3-D copy need version 7".into());
        }
        Ok(())
    }

    fn keep<'a>(&mut self, event: &Event<'a>, remark: &'static str) -> Cow<'a, [u8]> {
        self.remark(event, remark);
        event.payload.into()
    }

    fn remark(&mut self, event: &Event, remark: &'static str) {
        self.remarks
            .entry((event.name(), remark))
            .or_insert((0, event.seq))
            .0 += 1;
    }
}

fn is_launch(layout: Option<&Layout>) -> bool {
    layout.is_some_and(|layout| layout.tail == Some(Tail::Launch))
}

/// The payload in layout `to`, if that says exactly what it said in `from`.
fn relay(event: &Event, from: &Layout, to: &Layout) -> Option<Vec<u8>> {
    let is_zero = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
    let mut dropped = from
        .fields
        .iter()
        .filter(|field| to.field(field.name).is_none());
    if is_launch(Some(to))
        || !is_zero(&event.payload[from.size..])
        || !dropped.all(|field| field.bytes(event.payload).is_some_and(is_zero))
    {
        return None;
    }
    let mut payload = Vec::with_capacity(to.size);
    for field in &to.fields {
        match from.field(field.name) {
            Some(old) if old.size == field.size => payload.extend(old.bytes(event.payload)?),
            Some(old) if field.kind != FieldKind::Bytes => {
                let number = old.number(event.payload)?;
                payload.extend(number.to_le_bytes().get(..field.size)?);
                (field.number(&payload)? == number).then_some(())?;
            }
            None if zero_means_absent(field, to) => payload.resize(field.offset + field.size, 0),
            _ => return None,
        }
    }
    if to.tail == Some(Tail::KernelNode) {
        crate::Kernel::default().write_node(&mut payload).ok()?;
    }
    Some(payload)
}

fn zero_means_absent(field: &Field, layout: &Layout) -> bool {
    match field.name.rsplit_once('_') {
        Some((_, "lo" | "hi" | "addr")) => true,
        Some((parameter, _)) => layout.field(&format!("{parameter}_present")).is_some(),
        None => false,
    }
}
