//! A log beside a recording.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use wavetrap_hrr::Format;

use super::recorder::{BUFFER, FAR, JUST_PAST, Recorder, record};
use super::{Job, assert_has, assert_mentions, copy_of, page_fault};
use crate::support::recording;

const READ_ONLY: &str = "Write access to a read-only page";
const NO_ADDRESS: &str = "RuntimeError: HIP error: an illegal memory access was encountered\n";
const FAR_PAGE: u64 = BUFFER + 4 * FAR as u64;

#[test]
fn a_replayed_fault_is_the_logged_one_only_if_nothing_logged_differs() {
    let bracket = |kernel| {
        format!(
            "Memory Fault Error [GPU index: 0, faulting addr: {FAR_PAGE:#x}, kernel: {kernel}]\n"
        )
    };
    for (kernel, index, log, class, is_same) in [
        (
            "store",
            FAR,
            page_fault(FAR_PAGE, "Unknown"),
            "illegal_memory_access",
            true,
        ),
        (
            "store",
            FAR,
            page_fault(FAR_PAGE, READ_ONLY),
            "read_only_page_fault",
            true,
        ),
        (
            "store",
            FAR,
            bracket("neighbour"),
            "illegal_memory_access",
            true,
        ),
        (
            "store",
            FAR,
            NO_ADDRESS.into(),
            "illegal_memory_access",
            true,
        ),
        (
            "store",
            1024,
            page_fault(BUFFER + 4096, READ_ONLY),
            "read_only_page_fault",
            true,
        ),
        (
            "trap",
            0,
            "HIP error: device-side assert triggered\n".into(),
            "device_assert",
            true,
        ),
        (
            "load",
            FAR,
            page_fault(FAR_PAGE, READ_ONLY),
            "read_only_page_fault",
            false,
        ),
        (
            "store",
            FAR,
            page_fault(FAR_PAGE + 4096, "Unknown"),
            "illegal_memory_access",
            false,
        ),
        (
            "store",
            FAR,
            page_fault(FAR_PAGE, "DRAM ECC failure"),
            "hardware_error",
            false,
        ),
        (
            "store",
            JUST_PAST,
            page_fault(FAR_PAGE, "Unknown"),
            "illegal_memory_access",
            false,
        ),
        (
            "store",
            JUST_PAST,
            NO_ADDRESS.into(),
            "illegal_memory_access",
            false,
        ),
        ("trap", 0, NO_ADDRESS.into(), "illegal_memory_access", false),
    ] {
        let (archive, seq) = record(Recorder::crash, |recorder| recorder.launch(kernel, index));
        let job = Job::new().log(log).with(archive.path());
        let finding = job.finding();
        assert_has(
            &finding,
            json!({"fault_class": class, "kernel_name": is_same.then_some(kernel), "failing_event_seq": is_same.then_some(seq),
                   "replay_agreement": if is_same { "same_fault" } else { "other_fault" }}),
        );
        assert_eq!(finding["violations"][0]["kernel_name"], kernel);
        assert_eq!(job.run(&[]).stdout.contains("also: "), !is_same);
    }
}

#[test]
fn the_logged_page_outranks_the_replays_own_order() {
    let (archive, seq) = record(Recorder::crash, |recorder| {
        recorder.launch("store", JUST_PAST);
        recorder.launch("load", 1024)
    });
    let finding = Job::new()
        .log(page_fault(BUFFER + 4096, "Unknown"))
        .with(archive.path())
        .finding();
    assert_has(
        &finding,
        json!({"failing_event_seq": seq, "access": "read"}),
    );
}

#[test]
fn a_clean_replay_still_places_the_logged_page_and_blames_no_kernel() {
    let (archive, _) = record(Recorder::crash, |recorder| recorder.launch("store", 0));
    for (page, relation, distance, words) in [
        (BUFFER, "inside", 0, "belongs to a 64-byte buffer"),
        (
            BUFFER + 4096,
            "after",
            4032,
            "4,032 bytes past the end of a 64-byte buffer",
        ),
        (FAR_PAGE, "after", FAR_PAGE - BUFFER - 64, "too far away"),
    ] {
        let finding = Job::new()
            .log(page_fault(page, "Unknown"))
            .with(archive.path())
            .finding();
        assert_has(
            &finding,
            json!({"outcome": "MAF", "replay_agreement": "not_reproduced", "kernel_name": null, "fault_address": format!("{page:#x}")}),
        );
        assert_has(
            &finding["logged_page"],
            json!({"relation": relation, "distance": distance}),
        );
        assert_mentions(&finding["notes"], words);
    }
}

#[test]
fn the_log_picks_the_process_by_page_or_by_pid() {
    let root = TempDir::new().unwrap();
    for (pid, kernel, index) in [
        (1, "load", 2 * FAR),
        (2, "store", FAR),
        (3, "chase", 3 * FAR),
    ] {
        let mut recorder = Recorder::new(&root.path().join(format!("pid-{pid}")), "gfx942");
        recorder.launch(kernel, index);
        recorder.crash();
    }
    for (log, kernel) in [
        (page_fault(FAR_PAGE, "Unknown"), "store"),
        (format!("(Worker_TP2 pid=3) {NO_ADDRESS}"), "chase"),
    ] {
        let finding = Job::new().log(log).with(root.path()).finding();
        assert_eq!(finding["kernel_name"], kernel);
        assert_mentions(&finding["notes"], "its replay shows the logged fault");
    }
}

#[test]
fn the_log_settles_a_grid_with_two_readings() {
    let archive = TempDir::new().unwrap();
    let mut recorder = Recorder::with_format(archive.path(), "gfx942", Format::new(3));
    let seq = recorder.launch_grid("last_group", FAR, [4, 1, 1], [4, 1, 1]);
    recorder.crash();
    let beside = |page| {
        Job::new()
            .log(page_fault(page, "Unknown"))
            .with(archive.path())
            .finding()
    };
    let settled = beside(FAR_PAGE);
    assert_has(&settled, json!({"failing_event_seq": seq, "leads": []}));
    assert_mentions(&settled["notes"], "The log settles it");
    assert_has(
        &beside(0),
        json!({"failing_event_seq": null, "violations": []}),
    );
}

#[test]
fn a_log_that_shows_no_fault_leaves_the_verdict_to_the_recording() {
    let finding = Job::new()
        .log("step 0 done\n")
        .with(recording("row_overrun.hrr"))
        .finding();
    assert_has(
        &finding,
        json!({"failing_event_seq": 5, "replay_agreement": null, "owner": "application"}),
    );
}

#[test]
fn a_log_in_the_recordings_folder_is_read_even_if_the_recording_cannot_be() {
    let archive = copy_of("gather_tail_lost.hrr");
    fs::copy(
        recording("gather_tail_lost.log"),
        archive.path().join("stderr"),
    )
    .unwrap();
    let job = Job::new().with(archive.path());
    assert_has(
        &job.finding(),
        json!({"outcome": "MAF", "replay_agreement": "not_reproduced"}),
    );
    fs::write(archive.path().join("events.bin"), [7; 99]).unwrap();
    assert_has(
        &job.finding(),
        json!({"outcome": "MAF", "replay_agreement": null}),
    );
    assert_mentions(&job.finding()["notes"], "Not read");
}
