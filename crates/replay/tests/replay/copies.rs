//! Copies and fills in all their forms.

use wavetrap_hrr::Call;
use wavetrap_replay::{Doubt, GapKind};

use crate::recording::*;

/// 0, 1, 2 and so on, in 64 bytes at `A`, and 64 zeros at `B`.
fn ramp(version: u16) -> Recording {
    let mut r = Recording::empty(version);
    r.buffer(A, &Vec::from_iter(0..64_u8));
    r.buffer(B, &[0_u8; 64]);
    r
}

/// 64 zeros but for these runs.
fn with(runs: &[(usize, &[u8])]) -> [u8; 64] {
    let mut bytes = [0; 64];
    for (offset, run) in runs {
        bytes[*offset..][..run.len()].copy_from_slice(run);
    }
    bytes
}

#[test]
fn every_linear_copy_moves_its_bytes() {
    let calls = [
        ("hipMemcpy", Some(WITHIN)),
        ("hipMemcpy", Some(DEFAULT)),
        ("hipMemcpy", Some(1024)),
        ("hipMemcpyAsync", Some(WITHIN)),
        ("hipMemcpyWithStream", Some(WITHIN)),
        ("hipMemcpy_spt", Some(WITHIN)),
        ("hipMemcpyAsync_spt", Some(WITHIN)),
        ("hipMemcpyDtoD", None),
        ("hipMemcpyDtoDAsync", None),
        ("hipMemcpyPeer", None),
        ("hipMemcpyPeerAsync", None),
    ];
    for (name, kind) in calls {
        let mut r = ramp(13);
        let fields = [("dst", B + 1), ("src", A + 5), ("sizeBytes", 3)];
        r.call(
            name,
            &Vec::from_iter(fields.into_iter().chain(kind.map(|kind| ("kind", kind)))),
        );
        r.expect(B, &with(&[(1, &[5, 6, 7])]));
        r.replay().is_clean(1);
    }
}

#[test]
fn driver_copies_imply_their_direction() {
    let mut r = ramp(3);
    let data = r.blob(&[9_u8, 8]);
    let copy = |name, to, from| {
        Call::new(name)
            .set("dst", to)
            .set("src", from)
            .set("sizeBytes", 2)
    };
    r.write(copy("hipMemcpyHtoDAsync", B, HOST).hash("blob_hash", data));
    r.write(copy("hipMemcpyDtoH", HOST, B).hash("blob_hash", data));
    r.replay().is_clean(1);
}

#[test]
fn every_fill_counts_in_its_own_elements() {
    let value = ("value", 0x0403_0201);
    let linear = [
        ("hipMemset", "dst", "sizeBytes", &[1, 1][..]),
        ("hipMemsetAsync_spt", "dst", "sizeBytes", &[1, 1]),
        ("hipMemsetD8", "dest", "count", &[1, 1]),
        ("hipMemsetD16Async", "dest", "count", &[1, 2, 1, 2]),
        ("hipMemsetD32", "dest", "count", &[1, 2, 3, 4, 1, 2, 3, 4]),
    ];
    for (name, address, count, run) in linear {
        let mut r = ramp(13);
        r.call(name, &[(address, B + 4), value, (count, 2)]);
        r.expect(B, &with(&[(4, run)]));
        r.replay().is_clean(1);
    }
    for (name, pitch, run) in [
        ("hipMemset2D", "pitch", &[1, 1][..]),
        ("hipMemsetD2D16", "dstPitch", &[1, 2, 1, 2]),
    ] {
        let mut r = ramp(3);
        r.call(
            name,
            &[("dst", B), (pitch, 16), value, ("width", 2), ("height", 2)],
        );
        r.expect(B, &with(&[(0, run), (16, run)]));
        r.replay().is_clean(1);
    }
}

#[test]
fn a_cubic_fill_steps_over_rows_and_slices() {
    let mut r = ramp(13);
    let (pointer, extent) = ([B, 8, 8, 4], [1_u64, 2, 2]);
    let call = Call::new("hipMemset3D")
        .set("value", 7)
        .bytes("extent_bytes", bytes(&extent));
    r.write(call.bytes("pitchedDevPtr_bytes", bytes(&pointer)));
    r.expect(B, &with(&[(0, &[7]), (8, &[7]), (32, &[7]), (40, &[7])]));
    r.replay().is_clean(1);
}

fn planar(to: [u64; 2], from: [u64; 2], kind: u64) -> Call<'static> {
    let call = Call::new("hipMemcpy2D")
        .set("width", 2)
        .set("height", 2)
        .set("kind", kind);
    call.set("dst", to[0])
        .set("dpitch", to[1])
        .set("src", from[0])
        .set("spitch", from[1])
}

#[test]
fn planar_blobs_are_packed_only_where_the_file_says_so() {
    for (version, host) in [(6, &[1_u8, 2, 99, 99, 3, 4][..]), (7, &[1, 2, 3, 4])] {
        let mut r = ramp(version);
        let data = r.blob(host);
        r.write(planar([B, 16], [HOST, 4], TO_DEVICE).hash("blob_hash", data));
        r.write(planar([B + 32, 8], [A + 1, 10], WITHIN));
        r.write(planar([HOST, 4], [B, 16], TO_HOST).hash("d2h_hash", data));
        r.expect(
            B,
            &with(&[(0, &[1, 2]), (16, &[3, 4]), (32, &[1, 2]), (40, &[11, 12])]),
        );
        r.replay().is_clean(2);
    }
}

#[test]
fn a_planar_copy_with_no_data_leaves_only_its_rows_unknown() {
    let replay = |recorded: [u8; 64]| {
        let mut r = ramp(3);
        r.write(planar([B, 16], [HOST, 4], TO_DEVICE));
        r.expect(B, &recorded);
        r.replay()
    };
    replay(with(&[(16, &[3, 4])])).only_suspects(Doubt::UnknownMemory, "hipMemcpy2D");
    assert_eq!(replay(with(&[(18, &[1])])).comparisons.failed, 1);
}

#[test]
fn cubic_copies_start_at_their_positions() {
    // One byte from each of two rows of two slices: from (1, 1, 0) of 4 x 4 slices to (0, 0, 1) of 2 x 2.
    let runtime = [
        0, 1, 1, 0, A, 4, 4, 4, 0, 0, 0, 1, B, 2, 2, 2, 1, 2, 2, WITHIN,
    ];
    let driver = [
        1, 1, 0, 0, 2, 0, A, 0, 4, 4, 0, 0, 1, 0, 2, 0, B, 0, 2, 2, 1, 2, 2,
    ];
    let calls = [
        Call::new("hipMemcpy3D").bytes("parms_bytes", bytes(&runtime)),
        Call::new("hipDrvMemcpy3DAsync").bytes("drv3d_bytes", bytes(&driver)),
    ];
    for call in calls {
        let mut r = ramp(13);
        r.write(call);
        r.expect(B, &with(&[(4, &[5, 0, 9, 0, 21, 0, 25])]));
        r.replay().is_clean(1);
    }
}

#[test]
fn a_driver_copy_takes_the_host_pointer_for_host_memory() {
    let mut r = ramp(6);
    let data = r.blob(&[99_u8, 99, 99, 99, 1, 99, 99, 2]);
    let parameters = [1, 1, 1, HOST, 0, 0, 3, 2, 0, 2, 0, B, 0, 8, 1, 2];
    let call = Call::new("hipMemcpyParam2D").bytes("drv2d_bytes", bytes(&parameters));
    r.write(call.hash("blob_hash", data));
    r.expect(B, &with(&[(2, &[1]), (10, &[2])]));
    r.replay().is_clean(1);
}

#[test]
fn a_batch_is_replayed_if_the_record_holds_all_of_it() {
    let replay = |count| {
        let mut r = ramp(13);
        let (to, from, sizes) = ([B, B + 8], [A + 3, A + 20], [1_u64, 2]);
        let call = Call::new("hipMemcpyBatchAsync").set("count", count);
        r.write(
            call.pointee("dsts", bytes(&to))
                .pointee("srcs", bytes(&from))
                .pointee("sizes", bytes(&sizes)),
        );
        r.expect(B, &with(&[(0, &[3]), (8, &[20, 21])]));
        r.replay()
    };
    replay(2).is_clean(1);
    replay(17).lacks(GapKind::SkippedWork, "list of copies");
}

#[test]
fn blobs_larger_than_a_chunk_are_streamed_whole() {
    let mut values = Vec::from_iter(0..700_000);
    let mut r = Recording::empty(13);
    r.buffer(A, &values);
    r.expect(A, &values);
    values[600_001] = -1;
    r.expect(A, &values);
    let comparisons = r.replay().comparisons;
    assert_eq!((comparisons.exact, comparisons.failed), (1, 1));
    assert_eq!(comparisons.first_failure.unwrap().offset, 4 * 600_001);
}

#[test]
fn calls_of_no_bytes_and_failed_calls_do_nothing() {
    let mut r = ramp(13);
    r.malloc(0, 0);
    r.free(0);
    r.copy(0, 0, 0, TO_DEVICE);
    r.call(
        "hipMemset",
        &[("ret", 1), ("dst", B), ("value", 1), ("sizeBytes", 8)],
    );
    r.expect(B, &with(&[]));
    let report = r.replay();
    report.is_clean(1);
    assert_eq!(
        (report.error_traces[0].code, report.error_traces[0].call.api),
        (1, "hipMemset")
    );
}
