//! Two processes in one file are noticed, and two threads of one process are not.

use std::fs;

use tempfile::TempDir;
use wavetrap_hrr::{Format, Splice, Writer};

use crate::support::*;

/// With the file header and one allocation, this many synchronisations end 4 bytes before offset 4096.
const CALLS_BEFORE_BOUNDARY: u64 = 112;
const AT_BOUNDARY: Option<Splice> = Some(Splice {
    seq: CALLS_BEFORE_BOUNDARY + 1,
    offset: 4096,
});

/// A program that allocates, synchronises `calls` times, changes what `change` does, and launches on `used`.
fn program(calls: u64, change: impl FnOnce(&mut Writer), used: u64) -> TempDir {
    written(Format::new(3), |writer| {
        writer
            .call("hipMalloc", &[("ptr", ADDRESS), ("size", 64)])
            .unwrap();
        for _ in 0..calls {
            writer.call("hipDeviceSynchronize", &[]).unwrap();
        }
        change(writer);
        for _ in 0..50 {
            writer.launch(&launch_on(used)).unwrap();
        }
    })
}

fn splice(folder: &TempDir) -> Option<Splice> {
    open(folder).integrity().unwrap().splice
}

fn new_thread(writer: &mut Writer) {
    writer.thread += 1;
}

#[test]
fn the_real_splice_is_found_at_its_mixed_event() {
    let found = open(recording("same_folder")).integrity().unwrap();
    assert_eq!(
        found.splice,
        Some(Splice {
            seq: 94,
            offset: 8192
        })
    );
    assert!(!found.is_complete());
}

#[test]
fn real_ranks_spliced_in_either_order_are_found() {
    let ranks = ["pid-32662", "pid-32663"]
        .map(|pid| fs::read(recording("two_ranks").join(pid).join("events.bin")).unwrap());
    for (first, second) in [(0, 1), (1, 0)] {
        let folder = scratch();
        fs::write(
            folder.path().join("events.bin"),
            [&ranks[first][..4096], &ranks[second][4096..]].concat(),
        )
        .unwrap();
        assert_eq!(splice(&folder).map(|splice| splice.offset), Some(4096));
    }
}

#[test]
fn different_programs_are_found_by_the_garbage_after_the_boundary() {
    let read = |name| fs::read(recording(name).join("events.bin")).unwrap();
    let (first, second) = (read("gather_tail_lost"), read("same_folder"));
    for tail in [&second[4096..], &[0; 4096]] {
        let folder = scratch();
        fs::write(
            folder.path().join("events.bin"),
            [&first[..4096], tail].concat(),
        )
        .unwrap();
        let whole = each(&open(recording("gather_tail_lost")), |event| {
            event.offset + 32 + event.payload.len() as u64
        });
        let seq = whole.iter().filter(|&&end| end <= 4096).count() as u64;
        assert_eq!(splice(&folder), Some(Splice { seq, offset: 4096 }));
    }
}

#[test]
fn a_new_thread_at_a_boundary_needs_a_second_sign() {
    assert_eq!(
        splice(&program(CALLS_BEFORE_BOUNDARY, new_thread, ADDRESS + 8)),
        None
    );
    assert_eq!(
        splice(&program(CALLS_BEFORE_BOUNDARY, new_thread, ADDRESS + 4096)),
        AT_BOUNDARY
    );
    let earlier = |writer: &mut Writer| (writer.thread, writer.time_ns) = (7, 1);
    assert_eq!(
        splice(&program(CALLS_BEFORE_BOUNDARY, earlier, ADDRESS)),
        AT_BOUNDARY
    );
    let with_own_memory = |writer: &mut Writer| {
        new_thread(writer);
        writer
            .call("hipMalloc", &[("ptr", ADDRESS + 4096), ("size", 64)])
            .unwrap();
    };
    assert_eq!(
        splice(&program(
            CALLS_BEFORE_BOUNDARY,
            with_own_memory,
            ADDRESS + 4096
        )),
        None
    );
}

#[test]
fn a_wild_pointer_alone_is_no_splice() {
    assert_eq!(
        splice(&program(CALLS_BEFORE_BOUNDARY, |_| {}, 0xbad_0000)),
        None
    );
    assert_eq!(
        splice(&program(CALLS_BEFORE_BOUNDARY - 9, new_thread, 0xbad_0000)),
        None
    );
}
