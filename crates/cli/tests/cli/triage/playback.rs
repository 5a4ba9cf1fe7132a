//! The logs of `hrr-playback`, and the flags of AMD's triage script.

use std::fs;

use serde_json::json;

use super::{Job, assert_has, assert_mentions, page_fault};
use crate::support::{recording, wavetrap};

const GEMM: &str = "Cijk_Alik_Bljk_BBS_BH_MT128x192x128_SK3_WS64";
const PROGRESS: &str = "[HRR progress] elapsed_s=1.0 seq=90 kernels=7 d2h_pass=3 d2h_fail=0 d2h_attempted=4 last=\"Cijk_Alik_MT64x64x8\"\n";
const FATAL: &str = "[HRR] Fatal: T77 Event 12 (hipDeviceSynchronize) returned 719 (unspecified launch failure) — aborting replay\n";
const MISMATCH: &str = "[HRR] Version mismatch in a.hrr/events.bin: file=3 reader=6\n";

/// What `--info` prints for launches of one kernel.
fn info(complete: &str, launches: u64, kernel: &str) -> String {
    format!(
        "HRR Archive: a.hrr\n========================================\n\
         Complete:     {complete}\nRecovered:    40 events\nEvents:       40\nKernels:      {launches}\n\
         Blobs:        2\nCode Objects: 1\nThreads:      1\n\n\
         Kernel Call Counts:\n  {:60} Calls\n  {:60} -----\n  {kernel:60} {launches}\n\n",
        "Kernel", "------"
    )
}

fn summary(failed_calls: &str, verdict: &str) -> String {
    format!(
        "[HRR] Archive : 40 events, 1 kernels, 2 blobs, 1 code objects\n{PROGRESS}\
         [HRR]   Kernels launched: 9\n\
         [HRR]   D2H checks     : 5 pass (4 exact, 1 within tol), 0 fail, 1 skipped\n{failed_calls}[HRR] {verdict}\n"
    )
}

#[test]
fn the_logs_that_amds_script_misreads_give_the_right_answer() {
    let cases = [
        (
            format!(
                "Kernel Name: {GEMM}\nVGPU=0x1 SWq=0x2, HWq=0x3, id=1\n\tgrid=[256, 1, 1], workgroup=[64, 1, 1]\n\
                 \tkernel_obj=0x7f69de8aaa40, kernarg_address=0x0x7f60fea00100\n{}",
                page_fault(0x7000, "Unknown")
            ),
            json!({"kernarg_address": "0x7f60fea00100", "grid": "256, 1, 1", "workgroup": "64, 1, 1", "gpu_node": "2",
                   "kernel_family": "hipblaslt_gemm/MT128x192x128/streamk", "owner": "library"}),
        ),
        (
            "HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation resulted in a hardware exception. code: 0x1016\n".into(),
            json!({"outcome": "ABORT", "fault_class": "device_assert"}),
        ),
        (
            page_fault(0x7000, "Write access to a read-only page") + FATAL,
            json!({"outcome": "MAF", "fault_class": "read_only_page_fault", "fault_reason": "Write access to a read-only page",
                   "failing_call_index": 12, "failing_thread": 77, "failing_api": "hipDeviceSynchronize"}),
        ),
        (
            MISMATCH.into(),
            json!({"outcome": "UNREADABLE", "archive_format_version": 3, "reader_format_version": 6, "owner": "replay_machine"}),
        ),
        (
            "[HRR][WATCHDOG] GPU sync did not complete within 5000 ms at: kernel #3 \"spin\" (seq=41, grid=[1,1,1] block=[64,1,1])\n".into(),
            json!({"fault_class": "hang", "kernel_name": "spin", "failing_event_seq": 41}),
        ),
        (
            "[HRR] DtoH D2H FAIL seq=17 (exact): 64 bytes, 4/64 bytes differ, first@0 (got 0x01 exp 0x02)\n\
             [HRR] DtoH D2H FAIL seq=29 (exact): 64 bytes, 4/64 bytes differ, first@0 (got 0x01 exp 0x02)\n\
             [HRR] replay DIVERGED at recorded event seq 29: 2/2 D2H validations failed (100.0% >= 50.0% threshold).\n".into(),
            json!({"outcome": "FAIL", "fault_class": "nan_inf_divergence", "failing_event_seq": 17}),
        ),
        (
            "[HRR] Fatal: GPU error after T1 Event 5 (hipMemcpy): 1 (invalid argument) — aborting\n\
             [HRR] Replay aborted due to fatal HIP error — exiting\n".into(),
            json!({"outcome": "ABORT", "fault_class": "replay_fatal_api", "failing_call_index": 5}),
        ),
        (
            summary("[HRR]   Events failed  : 2 (continued past each)\n", "FAIL"),
            json!({"fault_class": "replay_fatal_api", "d2h_fail": 0}),
        ),
        (
            PROGRESS.to_owned() + &page_fault(0x7000, "Unknown"),
            json!({"outcome": "MAF", "kernel_name": null, "last_progress_kernel": "Cijk_Alik_MT64x64x8",
                   "kernels_launched": 7, "d2h_pass": 3, "d2h_attempted": 4}),
        ),
    ];
    for (log, expected) in cases {
        assert_has(&Job::new().log(log).finding(), expected);
    }
}

#[test]
fn info_text_adds_totals_in_every_spelling_and_never_changes_the_verdict() {
    for (spelling, complete) in [
        ("yes (clean shutdown)", "yes"),
        ("YES", "yes"),
        ("NO (crash-truncated; trailing torn record discarded)", "no"),
        ("NO (no shutdown trailer; capture likely crashed)", "no"),
        (
            "NO (shutdown trailer counts 41 events; 40 precede it)",
            "no",
        ),
    ] {
        let job = Job::new()
            .log(page_fault(0x7000, "Unknown"))
            .log(info(spelling, 3, "scale"));
        assert_has(
            &job.finding(),
            json!({"outcome": "MAF", "archive_complete": complete, "archive_events": 40, "archive_kernels": 3,
                   "archive_kernel_names": ["scale"], "kernel_name": null}),
        );
    }
}

#[test]
fn only_the_whole_name_of_the_only_launch_is_inferred_and_only_for_a_kernels_fault() {
    let (fault, cut) = (page_fault(0x7000, "Unknown"), "x".repeat(57) + "...");
    for (log, name, expected) in [
        (
            fault.clone(),
            "scale",
            json!({"kernel_name": "scale", "kernel_inferred": true}),
        ),
        (
            fault.clone(),
            &cut,
            json!({"kernel_name": null, "archive_kernel_names": []}),
        ),
        (
            MISMATCH.into(),
            "scale",
            json!({"kernel_name": null, "outcome": "UNREADABLE"}),
        ),
        (
            summary("", "PASS"),
            "scale",
            json!({"fault_class": "replay_pass", "kernel_name": null, "failing_event_seq": null, "owner": null,
                   "kernels_launched": 9, "d2h_pass": 5, "d2h_exact": 4, "d2h_attempted": 6}),
        ),
    ] {
        assert_has(
            &Job::new().log(log).log(info("NO", 1, name)).finding(),
            expected,
        );
    }
    let recorded = Job::new().log(fault).with(recording("vector_add.hrr"));
    assert_has(
        &recorded.finding(),
        json!({"kernel_inferred": true, "failing_event_seq": null}),
    );
    assert!(
        recorded
            .run(&[])
            .stdout
            .contains("inferred to be in vector_add")
    );
}

#[test]
fn a_pass_or_a_refusal_by_amds_tool_does_not_hide_what_the_replay_finds() {
    for (log, note) in [
        (summary("", "PASS"), "passed on a GPU"),
        (MISMATCH.into(), "nothing about the workload"),
    ] {
        let finding = Job::new()
            .log(log)
            .with(recording("row_overrun.hrr"))
            .finding();
        assert_has(
            &finding,
            json!({"outcome": "MAF", "failing_event_seq": 5, "kernels_launched": 2}),
        );
        assert_mentions(&finding["notes"], note);
    }
}

#[test]
fn an_address_of_amds_replay_is_not_taken_for_a_recorded_one() {
    let log = PROGRESS.to_owned() + &page_fault(0x7000, "Unknown");
    let finding = Job::new()
        .log(log)
        .with(recording("gather_run_ahead.hrr"))
        .finding();
    assert_has(
        &finding,
        json!({"replay_agreement": "same_fault", "logged_page": null, "failing_event_seq": 46}),
    );
}

#[test]
fn the_flags_of_amds_script_name_inputs_and_the_report_replaces_none() {
    let job = Job::new()
        .log(page_fault(0x7f4f_527f_f000, "Unknown"))
        .log("starting\n");
    let ([first, second], archive) = (
        [&job.inputs[0], &job.inputs[1]],
        recording("gather_run_ahead.hrr"),
    );
    let to = |report: &std::path::Path| {
        wavetrap(&[
            &"triage",
            &"--log",
            first,
            &"--archive",
            &archive,
            &"--log",
            second,
            &"--format",
            &"json",
            &"-o",
            &report,
        ])
    };
    let report = job.folder.path().join("report.json");
    to(&report).exits(1);
    assert!(
        to(second)
            .exits(2)
            .stderr
            .contains("would replace an input")
    );
    let written: serde_json::Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    assert_eq!(written, job.with(archive).finding());
}

fn sweep(table: impl AsRef<[u8]>) -> crate::support::Run {
    let job = Job::new().log(summary("", "PASS"));
    let path = job.folder.path().join("sweep.tsv");
    fs::write(&path, table).unwrap();
    job.run(&["--sweep-tsv", path.to_str().unwrap(), "--format", "json"])
}

#[test]
fn a_sweep_says_whether_its_runs_agree_and_leaves_the_verdict_alone() {
    for (rows, agree, words) in [
        (
            "1\t0\tMAF\t0x7F00\n2\t1\tmaf\t0x0000007f00\n",
            true,
            "2 runs, which agree",
        ),
        ("1\t0\tPASS\t-\n2\t1\tPASS\n", true, "2 x PASS"),
        (
            "1\t0\tMAF\t0x7f00\n2\t1\tMAF\t0x8f00\n",
            false,
            "disagree on the address",
        ),
        ("1\t0\tMAF\t0x7f00\n2\t1\tPASS\t\n", false, "which disagree"),
    ] {
        let finding = sweep(format!("run\tgpu\toutcome\tfault_addr\n{rows}"))
            .exits(0)
            .json();
        assert_eq!(finding["sweep"]["agree"], agree);
        assert_mentions(&finding["notes"], words);
    }
}

#[test]
fn a_sweep_reads_the_same_however_a_spreadsheet_saved_it() {
    let saved = "\u{feff}Outcome\tremark\t\"Run\"\r\n\r\n\"MAF\" \t\"two\r\nlines\"\t1\r\n\t\t\r\n";
    let utf16 = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
    for table in [
        saved.as_bytes(),
        &utf16,
        b"run\tremark\toutcome\r1\tcaf\xe9\tMAF",
    ] {
        let runs = json!([{"run": "1", "gpu": null, "outcome": "MAF", "fault_addr": null}]);
        assert_eq!(sweep(table).exits(0).json()["sweep"]["runs"], runs);
    }
    for (table, cause) in [
        ("", "empty"),
        ("run,outcome\n1,MAF\n", "no column"),
        ("outcome\n", "no runs"),
    ] {
        let stderr = sweep(table).exits(2).stderr;
        assert!(
            stderr.contains("sweep.tsv") && stderr.contains(cause),
            "{stderr}"
        );
    }
}
