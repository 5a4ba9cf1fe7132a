//! Work that waits for other work.

use wavetrap_finding::Kind;
use wavetrap_hrr::{Call, Launch};
use wavetrap_replay::{Doubt, GapKind, StopReason};

use crate::recording::*;

const FLAG: u64 = A;
const OUT: u64 = B;
const EVENT: u64 = 0x200;

fn with_flag() -> Recording {
    let mut r = Recording::new();
    r.buffer(FLAG, &[0]);
    r.buffer(OUT, &[0]);
    r
}

#[test]
fn a_blocked_kernel_holds_back_its_own_stream_and_no_other() {
    let mut r = with_flag();
    [r.stream] = r.independent_streams();
    r.launch("await", 1, &[FLAG, OUT]);
    r.launch("times", 1, &[OUT, 3]);
    r.stream = 0;
    r.expect(OUT, &[0]);
    r.upload(FLAG, &[5]);
    r.upload(FLAG, &[0]);
    r.synchronize();
    r.expect(OUT, &[15]);
    r.replay().is_clean(2);
}

#[test]
fn an_event_carries_the_wait_to_another_stream() {
    let mut r = with_flag();
    let [first, second, third] = r.independent_streams();
    r.stream = first;
    r.launch("await", 1, &[FLAG, OUT]);
    r.call("hipEventRecord", &[("event", EVENT), ("stream", first)]);
    r.call(
        "hipStreamWaitEvent",
        &[("stream", second), ("event", EVENT)],
    );
    r.stream = second;
    r.launch("times", 1, &[OUT, 3]);
    r.expect(OUT, &[6]);
    r.stream = third;
    r.launch("iota", 1, &[FLAG, 2]);
    r.replay().is_clean(1);
}

#[test]
fn a_blocked_kernel_hangs_wherever_the_host_would_wait_for_it() {
    let waits: [fn(&mut Recording); 6] = [
        |r| _ = r.synchronize(),
        |r| _ = r.call("hipStreamSynchronize", &[("stream", 0x100)]),
        |r| _ = r.call("hipEventSynchronize", &[("event", EVENT)]),
        |r| _ = r.free(OUT),
        |r| _ = r.expect(OUT, &[0]),
        |r| _ = r.launch("iota", 1, &[FLAG, 1]),
    ];
    for (index, wait) in waits.into_iter().enumerate() {
        let mut r = with_flag();
        r.call("hipStreamCreate", &[("stream", 0x100)]);
        r.call(
            "hipStreamCreateWithFlags",
            &[("stream", 0x101), ("flags", 1)],
        );
        r.stream = 0x100;
        let launch = r.launch("await", 1, &[FLAG, OUT]);
        r.call("hipEventRecord", &[("event", EVENT), ("stream", 0x100)]);
        r.stream = 0;
        wait(&mut r);
        // The last is no wait: the release is queued behind the kernel, and the recording ends.
        if index + 1 < waits.len() {
            r.stream = 0x101;
            r.fill(FLAG, 1, 1);
        }
        let report = r.replay();
        assert_eq!(report.accuses(Kind::Hang, launch).address.unwrap().0, FLAG);
        assert_eq!(report.stop.unwrap().reason, StopReason::Hang);
    }
}

#[test]
fn a_wait_for_the_host_or_a_peer_is_a_lead_and_the_replay_goes_on() {
    for (name, field) in [("hipHostMalloc", "ptr"), ("hipIpcOpenMemHandle", "devPtr")] {
        let mut r = Recording::new();
        r.buffer(OUT, &[0]);
        let size = (name == "hipHostMalloc").then_some(("size", 4));
        r.call(
            name,
            &Vec::from_iter([(field, FLAG)].into_iter().chain(size)),
        );
        r.upload(FLAG, &[0]);
        r.launch("await", 1, &[FLAG, OUT]);
        r.expect(OUT, &[9]);
        r.expect(OUT, &[9]);
        let report = r.replay();
        report.only_suspects(Doubt::UnknownMemory, name);
        assert_eq!(
            (report.comparisons.unverifiable, report.comparisons.exact),
            (1, 1)
        );
    }
}

#[test]
fn a_wait_may_be_recorded_before_another_threads_release() {
    let mut r = with_flag();
    let [waiting, releasing] = r.independent_streams();
    r.stream = waiting;
    r.launch("await", 1, &[FLAG, OUT]);
    r.call("hipStreamSynchronize", &[("stream", waiting)]);
    r.writer.thread += 1;
    r.stream = releasing;
    r.upload(FLAG, &[4]);
    r.writer.thread -= 1;
    r.expect(OUT, &[4]);
    r.replay().is_clean(1);
}

#[test]
fn each_thread_has_its_own_stream_and_its_own_device() {
    let per_thread: fn(&mut Recording) = |r| r.stream = 2;
    let per_device: fn(&mut Recording) =
        |r| _ = r.call("hipSetDevice", &[("deviceId", r.writer.thread % 2)]);
    for separate in [per_thread, per_device] {
        let mut r = with_flag();
        r.writer.thread = 101;
        separate(&mut r);
        r.writer.thread = 102;
        separate(&mut r);
        r.writer.thread = 101;
        r.launch("await", 1, &[FLAG, OUT]);
        r.writer.thread = 102;
        r.fill(FLAG, 3, 1);
        r.expect(OUT, &[3]);
        r.replay().is_clean(1);
    }
}

#[test]
fn kernels_on_two_streams_take_turns() {
    let mut r = with_flag();
    for (stream, first) in r.independent_streams::<2>().into_iter().zip([0, 1]) {
        r.stream = stream;
        r.launch("rally", 1, &[FLAG, first, 39]);
    }
    r.synchronize();
    r.expect(FLAG, &[40]);
    r.replay().is_clean(1);
}

#[test]
fn a_stream_waits_for_a_value_that_another_writes() {
    // At least, equal, any bit set, any bit clear: a value that does not end the wait, then one that does.
    for (flags, value, early, late) in [
        (0, 5, 4, 6),
        (1, 5, 6, 0x105),
        (2, 4, 3, 4),
        (3, 0xf0, 0xf, 0xe),
    ] {
        let mut r = with_flag();
        r.fill(FLAG, early, 1);
        let [waiting, writing] = r.independent_streams();
        let wait = [
            ("stream", waiting),
            ("ptr", FLAG),
            ("value", value),
            ("flags", flags),
            ("mask", 0xff),
        ];
        r.call("hipStreamWaitValue32", &wait);
        r.stream = waiting;
        r.expect(FLAG, &[late as u32]);
        r.call(
            "hipStreamWriteValue32",
            &[("stream", writing), ("ptr", FLAG), ("value", late)],
        );
        r.replay().is_clean(1);
    }
}

#[test]
fn a_batch_of_stream_operations_runs_in_order() {
    let mut r = with_flag();
    r.buffer(C, &[0_u64]);
    [r.stream] = r.independent_streams();
    let operations = [[1, FLAG, 1, 1, 0, 0], [5, C, 1 << 40, 0, 0, 0]];
    let call = Call::new("hipStreamBatchMemOp")
        .set("stream", r.stream)
        .set("count", 2);
    r.write(call.pointee("paramArray", bytes(&operations)));
    r.stream = 0;
    r.expect(C, &[0_u64]);
    r.fill(FLAG, 1, 1);
    r.expect(C, &[1_u64 << 40]);
    r.replay().is_clean(2);
}

#[test]
fn a_wait_for_a_value_that_only_the_host_writes_is_a_gap() {
    let mut r = with_flag();
    r.pin(C, 8);
    r.call(
        "hipStreamWaitValue64",
        &[("ptr", C), ("value", 1), ("mask", u64::MAX)],
    );
    r.expect(OUT, &[0]);
    let report = r.replay();
    report.lacks(GapKind::LostData, "no recorded write");
    assert_eq!(report.comparisons.exact, 1);
}

#[test]
fn a_cooperative_grid_synchronises() {
    let attribute = bytes(&[2_u32, 0, 1, 0]).into();
    for (name, attributes) in [
        ("hipLaunchCooperativeKernel", vec![]),
        ("hipLaunchKernelExC", vec![attribute]),
    ] {
        let mut r = Recording::new();
        r.buffer(A, &Vec::from_iter(0..192));
        let launch = Launch {
            grid: [3, 1, 1],
            attributes,
            ..kernel("rotate", 64, &[A])
        };
        r.writer.launch_as(name, &launch).unwrap();
        r.expect(A, &Vec::from_iter((64..192).chain(0..64)));
        r.replay().is_clean(1);
    }
}

#[test]
fn what_kernels_print_is_kept_in_order() {
    let mut r = Recording::new();
    r.launch("greet", 1, &[1]);
    r.launch("greet", 1, &[2]);
    assert_eq!(r.replay().device_output, "hello 1\nhello 2\n");
}
