//! What the recording does not show makes leads, and only of what may rest on it.

use wavetrap_finding::Kind;
use wavetrap_hrr::{Launch, Snapshot};
use wavetrap_replay::{Doubt, GapKind, Options};

use crate::recording::*;

/// Stores through the pointer at `table`, which is null unless the recording says otherwise.
fn follow(r: &mut Recording, table: u64) -> u64 {
    r.launch("indirect", 1, &[table, 7])
}

/// A pointer's worth of unknown bytes at `A`.
fn lost_pointer() -> Recording {
    let mut r = Recording::new();
    r.malloc(A, 8);
    r.copy(A, HOST, 8, DEFAULT);
    r
}

#[test]
fn a_fault_on_lost_data_is_a_lead_and_hides_no_overrun_elsewhere() {
    let mut r = lost_pointer();
    follow(&mut r, A);
    r.malloc(B, 16);
    let overrun = r.launch("iota", 5, &[B, 0]);
    let report = r.replay();
    report.accuses(Kind::OutOfBounds, overrun);
    assert_eq!(
        (report.leads.len(), report.leads[0].doubt),
        (1, Doubt::UnknownMemory)
    );
    assert!(report.stop.is_none());
}

#[test]
fn an_overrun_is_certain_if_unknown_data_feeds_neither_its_address_nor_a_branch() {
    let replay = |kernel, arguments: &[u64]| {
        let mut r = lost_pointer();
        r.malloc(B, 4);
        r.malloc(C, 8);
        (r.launch(kernel, 2, arguments), r.replay())
    };
    let (launch, report) = replay("gather", &[B, C, A]);
    report.accuses(Kind::OutOfBounds, launch);
    for (kernel, arguments) in [
        ("gather", &[C, B + 4, A][..]),
        ("keep_zeros", &[B, A]),
        ("pick", &[B + 4, A]),
    ] {
        let (_, report) = replay(kernel, arguments);
        report.only_suspects(Doubt::UnknownMemory, "hipMemcpy");
    }
}

#[test]
fn unknown_bytes_do_not_taint_their_neighbours() {
    let mut r = Recording::new();
    r.buffer(A, &[0_u64; 2]);
    r.copy(A, HOST, 8, DEFAULT);
    let launch = follow(&mut r, A + 8);
    r.replay().accuses(Kind::Unmapped, launch);
}

#[test]
fn unknown_bytes_spread_through_copies_and_kernels() {
    let mut r = lost_pointer();
    r.buffer(B, &[1_u64]);
    r.buffer(C, &[0, 1]);
    r.buffer(D, &[1_u64]);
    r.copy(B, A, 8, WITHIN);
    r.launch("gather", 2, &[D, B, C]);
    follow(&mut r, D);
    r.replay()
        .only_suspects(Doubt::UnknownMemory, "event 2, hipMemcpy");
}

#[test]
fn known_writes_and_adopted_bytes_make_memory_known_again() {
    let cures: [fn(&mut Recording); 4] = [
        |r| _ = r.upload(A, &[0_u64]),
        |r| _ = r.fill(A, 0, 2),
        |r| _ = r.expect(A, &[8_u64]),
        |r| _ = (r.free(A), r.malloc(A, 8)),
    ];
    for cure in cures {
        let mut r = lost_pointer();
        cure(&mut r);
        let launch = follow(&mut r, A);
        r.replay().accuses(Kind::Unmapped, launch);
    }
}

#[test]
fn the_host_may_have_written_its_memory_at_any_time() {
    for (name, field) in [("hipHostMalloc", "ptr"), ("hipMallocManaged", "dev_ptr")] {
        let mut r = Recording::new();
        r.call(name, &[(field, A), ("size", 8)]);
        r.fill(A, 0, 2);
        follow(&mut r, A);
        r.replay().only_suspects(Doubt::UnknownMemory, name);
    }
}

#[test]
fn a_copy_vouches_for_managed_memory_until_the_host_waits() {
    let replay = |waits| {
        let mut r = Recording::new();
        r.call("hipMallocManaged", &[("dev_ptr", A), ("size", 8)]);
        r.upload(A, &[0_u64]);
        (0..waits).for_each(|_| _ = r.synchronize());
        (follow(&mut r, A), r.replay())
    };
    let (launch, report) = replay(0);
    report.accuses(Kind::Unmapped, launch);
    replay(1)
        .1
        .only_suspects(Doubt::UnknownMemory, "host can write");
}

#[test]
fn a_snapshot_shows_what_pinned_memory_held() {
    let mut r = Recording::new();
    r.pin(A, 16);
    r.malloc(B, 4);
    let blob = Some(r.blob(&[B]));
    let snapshots = vec![Snapshot {
        base: A,
        offset: 8,
        length: 8,
        blob,
        direction: 0,
    }];
    let overrun = r.submit(Launch {
        snapshots,
        ..kernel("indirect", 2, &[A + 8, 7])
    });
    r.expect(B, &[7]);
    let report = r.replay();
    report.accuses(Kind::OutOfBounds, overrun);
    assert_eq!(report.comparisons.exact, 1);
}

#[test]
fn another_process_may_write_imported_and_exported_memory() {
    let mut r = Recording::new();
    r.call("hipIpcOpenMemHandle", &[("devPtr", A)]);
    r.malloc(B, 16);
    r.launch("iota", 64, &[A + (1 << 20), 0]);
    follow(&mut r, A);
    let report = r.replay();
    report.only_suspects(Doubt::UnknownMemory, "another process");
    assert_eq!(
        (report.leads.len(), report.gaps[0].kind),
        (1, GapKind::OtherProcess)
    );

    let mut r = Recording::new();
    r.malloc(A, 8);
    r.call("hipIpcGetMemHandle", &[("devPtr", A)]);
    follow(&mut r, A);
    r.replay()
        .only_suspects(Doubt::UnknownMemory, "another process");
}

#[test]
fn a_nameless_launch_may_have_written_all_that_existed() {
    let mut r = Recording::of_version(3);
    r.buffer(A, &[0_u64]);
    r.call("hipLaunchKernel_spt", &[]);
    follow(&mut r, A);
    r.buffer(B, &[0_u64]);
    let later = follow(&mut r, B);
    let report = r.replay();
    report.accuses(Kind::Unmapped, later);
    assert_eq!(report.violations[0].launch.number, 3);
    assert_eq!(
        (report.leads.len(), report.gaps[0].kind),
        (1, GapKind::SkippedWork)
    );
}

#[test]
fn a_filtered_kernel_leaves_unknown_what_it_can_reach() {
    let mut r = Recording::new();
    r.buffer(A, &[B]);
    r.buffer(B, &[0]);
    r.buffer(C, &[1]);
    follow(&mut r, A);
    r.launch("add", 1, &[C, 1]);
    r.expect(B, &[7]);
    r.expect(C, &[2]);
    let kernel_filter = Some("ad".into());
    let report = r.replay_with(&Options {
        kernel_filter,
        ..Options::default()
    });
    report.only_suspects(Doubt::UnknownMemory, "not replayed");
    assert_eq!(
        (
            report.launches_run,
            report.launches_filtered,
            report.comparisons.exact
        ),
        (1, 1, 1)
    );
}

#[test]
fn a_stray_pointer_is_a_bug_unless_the_recording_hides_memory() {
    let mut r = Recording::new();
    let launch = r.launch("iota", 1, &[HOST, 0]);
    r.replay().accuses(Kind::Unmapped, launch);

    for name in ["hipMalloc3D", "hipModuleGetGlobal"] {
        let mut r = Recording::new();
        r.call(name, &[]);
        r.launch("iota", 1, &[A, 0]);
        let null = r.launch("add", 1, &[0, 0]);
        let report = r.replay();
        report.accuses(Kind::Unmapped, null);
        assert!(report.leads[0].reason.contains(name));
    }
}

#[test]
fn a_failed_assertion_is_certain_only_on_known_data() {
    let mut r = Recording::new();
    r.buffer(A, &[0]);
    let launch = r.launch("insist", 1, &[A]);
    let report = r.replay();
    report.accuses(Kind::Trap, launch);
    assert!(report.device_output.contains("values[id()] != 0"));

    let mut r = lost_pointer();
    r.launch("insist", 1, &[A]);
    r.replay().only_suspects(Doubt::UnknownMemory, "hipMemcpy");
}
