//! The picture of the buffers around the faulting address.
//!
//! No one scale shows both a 64-byte buffer and an access 8 GiB away. So the picture is a ladder:
//! addresses rise downwards, every rung has a fixed height, and distances are written out.

use maud::{Markup, html};

use super::parts::section;
use crate::words::length;
use crate::{Access, Address, Allocation, Finding, Kind};

/// In CSS pixels, which fit a phone.
const WIDTH: u32 = 340;
/// Addresses stand to the left of this, and boxes to the right.
const BOX_LEFT: u32 = 122;
const BOX_WIDTH: u32 = WIDTH - BOX_LEFT - 2;
const TEXT_LEFT: u32 = BOX_LEFT + 10;
const BUFFER_HEIGHT: u32 = 42;
const ACCESS_HEIGHT: u32 = 26;
const GAP_HEIGHT: u32 = 26;

/// The access to draw, and the buffer that it should have been in.
struct Target {
    address: Address,
    label: String,
    blamed: Option<Allocation>,
    argument: Option<u32>,
    /// Whether that buffer is freed. A run has no event number to show it by.
    is_stale: bool,
}

impl Target {
    fn is_freed(&self, buffer: Allocation) -> bool {
        buffer.freed_event_seq.is_some() || (self.is_stale && self.blamed == Some(buffer))
    }
}

enum Rung {
    Buffer(Allocation),
    Gap(u64),
    /// With its offset, if it is inside the buffer above it.
    Access(Option<u64>),
}

pub(super) fn picture(finding: &Finding) -> Markup {
    let figure = target(finding).and_then(|target| {
        let mut scene = finding.scene.clone();
        if let Some(blamed) = target.blamed {
            scene.include(blamed);
        }
        (!scene.buffers.is_empty()).then(|| draw(&rungs(&scene.buffers, target.address), &target))
    });
    section("memory", "Memory around the fault", figure)
}

fn target(finding: &Finding) -> Option<Target> {
    let address = finding.fault_address?;
    let Some(violation) = finding
        .deciding_violation()
        .filter(|seen| seen.address == Some(address))
    else {
        return Some(Target {
            address,
            label: "logged page".to_owned(),
            blamed: finding
                .logged_page
                .filter(|page| page.is_near())
                .map(|page| page.allocation),
            argument: None,
            is_stale: false,
        });
    };
    let verb = match violation.access {
        Some(Access::Read) => "read",
        Some(Access::Write) => "write",
        Some(Access::Atomic) => "atomic",
        None => "access",
    };
    Some(Target {
        address,
        label: violation
            .size
            .map_or(verb.to_owned(), |size| format!("{size}-byte {verb}")),
        blamed: violation.allocation,
        argument: violation.argument,
        is_stale: violation.kind == Kind::UseAfterFree,
    })
}

fn rungs(buffers: &[Allocation], Address(address): Address) -> Vec<Rung> {
    let (below, above) =
        buffers.split_at(buffers.partition_point(|buffer| buffer.base.0 <= address));
    let holder = below.last().filter(|buffer| address < buffer.end());
    let spanned = |buffer: &Allocation| (buffer.base.0, buffer.end(), Rung::Buffer(*buffer));
    let access = Rung::Access(holder.map(|buffer| address - buffer.base.0));
    let access = (address, holder.map_or(address, Allocation::end), access);
    let (mut rungs, mut reached) = (Vec::new(), u64::MAX);
    for (start, end, rung) in below
        .iter()
        .map(spanned)
        .chain([access])
        .chain(above.iter().map(spanned))
    {
        if start > reached {
            rungs.push(Rung::Gap(start - reached));
        }
        rungs.push(rung);
        reached = end;
    }
    rungs
}

fn draw(rungs: &[Rung], target: &Target) -> Markup {
    let mut height = 1;
    let drawn = Vec::from_iter(rungs.iter().map(|rung| {
        let (rung_height, shape) = match *rung {
            Rung::Buffer(buffer) => (BUFFER_HEIGHT, buffer_box(buffer, target)),
            Rung::Gap(bytes) => (GAP_HEIGHT, gap(bytes)),
            Rung::Access(offset) => (access_height(offset), access_box(offset, target)),
        };
        let top = height;
        height += rung_height;
        html! { g transform={ "translate(0 " (top) ")" } { (shape) } }
    }));
    let in_words = Vec::from_iter(rungs.iter().map(|rung| describe(rung, target))).join("; ");
    html! {
        figure {
            svg viewBox={ "0 0 " (WIDTH) " " (height + 1) } role="img" aria-label={ "By rising address: " (in_words) "." } {
                @for rung in drawn { (rung) }
            }
            figcaption.remark { "Not to scale, and only the nearest buffers. Addresses rise downwards." }
        }
    }
}

fn buffer_box(buffer: Allocation, target: &Target) -> Markup {
    let is_blamed = target.blamed == Some(buffer);
    let argument = target.argument.filter(|_| is_blamed);
    html! {
        g.buffer.blamed[is_blamed].freed[target.is_freed(buffer)] {
            rect x=(BOX_LEFT) width=(BOX_WIDTH) height=(BUFFER_HEIGHT) rx="4" {}
            (address_label(buffer.base))
            text.name x=(TEXT_LEFT) y="17" {
                @if let Some(index) = argument { "argument " (index) ": " }
                (length(buffer.size))
            }
            text.life x=(TEXT_LEFT) y="33" { (life(buffer, target)) }
        }
    }
}

fn gap(bytes: u64) -> Markup {
    html! {
        g.gap {
            line x1=(TEXT_LEFT + 4) x2=(TEXT_LEFT + 4) y1="2" y2=(GAP_HEIGHT - 2) {}
            text x=(TEXT_LEFT + 14) y="17" { (length(bytes)) " apart" }
        }
    }
}

fn access_height(offset: Option<u64>) -> u32 {
    offset.map_or(ACCESS_HEIGHT, |_| BUFFER_HEIGHT)
}

fn access_box(offset: Option<u64>, target: &Target) -> Markup {
    html! {
        g.access {
            rect x=(BOX_LEFT) width=(BOX_WIDTH) height=(access_height(offset)) rx="4" {}
            (address_label(target.address))
            text.name x=(TEXT_LEFT) y="17" { (target.label) }
            @if let Some(offset) = offset {
                text.life x=(TEXT_LEFT) y="33" { (length(offset)) " into the above" }
            }
        }
    }
}

fn address_label(address: Address) -> Markup {
    html! { text.address x=(BOX_LEFT - 6) y="17" text-anchor="end" { (address) } }
}

fn life(buffer: Allocation, target: &Target) -> String {
    match (buffer.event_seq, buffer.freed_event_seq) {
        (_, Some(freed)) => format!("freed at event {freed}"),
        _ if target.is_freed(buffer) => "freed".to_owned(),
        (Some(made), None) => format!("allocated at event {made}"),
        (None, None) => "live".to_owned(),
    }
}

fn describe(rung: &Rung, target: &Target) -> String {
    match *rung {
        Rung::Buffer(buffer) => format!(
            "{} at {}, {}",
            length(buffer.size),
            buffer.base,
            life(buffer, target)
        ),
        Rung::Gap(bytes) => format!("{} further", length(bytes)),
        Rung::Access(Some(offset)) => format!("{} into it, the {}", length(offset), target.label),
        Rung::Access(None) => format!("the {} at {}", target.label, target.address),
    }
}
