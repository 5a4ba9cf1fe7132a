//! A version 3 grid may count work-groups or work-items.

use wavetrap_finding::Kind;
use wavetrap_hrr::Launch;
use wavetrap_replay::Doubt;

use crate::recording::*;

/// A launch with groups of 4, and 8 as its grid: 32 work-items, or 8.
fn doubtful<'a>(name: &'a str, arguments: &[u64]) -> Launch<'a> {
    Launch {
        grid: [8, 1, 1],
        ..kernel(name, 4, arguments)
    }
}

/// Version 3, with room for this many integers at `A`.
fn with_room(count: usize) -> Recording {
    let mut r = Recording::of_version(3);
    r.buffer(A, &vec![0; count]);
    r
}

#[test]
fn an_overrun_that_only_groups_show_is_a_lead() {
    let mut r = with_room(16);
    r.submit(doubtful("iota", &[A, 0]));
    r.replay().only_suspects(Doubt::GridReading, "work-groups");
}

#[test]
fn an_overrun_that_both_readings_show_is_certain() {
    let mut r = with_room(7);
    let launch = r.submit(doubtful("iota", &[A, 0]));
    r.replay().accuses(Kind::OutOfBounds, launch);
}

#[test]
fn a_check_can_rule_out_work_items() {
    let mut r = Recording::of_version(3);
    r.malloc(A, 64);
    let launch = r.submit(doubtful("iota", &[A, 0]));
    r.expect(A, &Vec::from_iter(0..16));
    r.replay().accuses(Kind::OutOfBounds, launch);
}

#[test]
fn a_check_can_rule_out_work_groups() {
    let mut r = with_room(1);
    r.submit(doubtful("count_groups", &[A]));
    r.expect(A, &[2]);
    r.replay().is_clean(1);
}

#[test]
fn a_check_that_fails_either_way_fails() {
    let mut r = with_room(1);
    r.submit(doubtful("count_groups", &[A]));
    r.expect(A, &[3]);
    assert_eq!(r.replay().comparisons.failed, 1);
}

#[test]
fn each_shape_is_read_on_its_own() {
    let mut r = with_room(8);
    r.submit(doubtful("iota", &[A, 0]));
    r.buffer(B, &[0; 12]);
    let overrun = r.submit(Launch {
        grid: [4, 1, 1],
        ..kernel("iota", 4, &[B, 0])
    });
    r.expect(A, &Vec::from_iter(0..8));
    r.expect(B, &Vec::from_iter(0..12));
    r.replay().accuses(Kind::OutOfBounds, overrun);
}

#[test]
fn chevrons_partial_groups_and_later_versions_have_one_reading() {
    let mut chevron = with_room(16);
    chevron.call("__hipPopCallConfiguration", &[]);
    let mut later = Recording::new();
    later.malloc(A, 64);
    for (mut r, groups) in [(chevron, 8), (with_room(16), 7), (later, 8)] {
        let launch = r.submit(Launch {
            grid: [groups, 1, 1],
            ..kernel("iota", 4, &[A, 0])
        });
        r.replay().accuses(Kind::OutOfBounds, launch);
    }
}

#[test]
fn a_record_of_the_extended_launch_itself_counts_work_items() {
    let mut r = Recording::new();
    r.malloc(A, 4);
    r.writer
        .launch_as("hipExtModuleLaunchKernel", &doubtful("count_groups", &[A]))
        .unwrap();
    r.expect(A, &[2]);
    r.replay().is_clean(1);
}
