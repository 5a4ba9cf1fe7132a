//! Logs with no recording.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};

use super::{Job, assert_has, assert_mentions, page_fault, shell, triage};
use crate::support::{command, run};

#[test]
fn every_log_gives_its_labelled_finding_and_no_other_address_or_kernel() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/logs");
    let labels = fs::read_to_string(folder.join("labels.jsonl")).unwrap();
    assert!(labels.lines().count() >= 47);
    for line in labels.lines() {
        let mut label: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        let file = label.remove("file").unwrap();
        for key in ["fault_address", "kernel_name"] {
            label.entry(key).or_insert(Value::Null);
        }
        label
            .entry("gpu_node")
            .and_modify(|node| *node = node.to_string().into());
        let finding = Job::new()
            .with(folder.join(file.as_str().unwrap()))
            .finding();
        assert_has(&finding, label.into());
        assert!(
            finding["meaning"].is_string() && finding["next_steps"][0].is_string(),
            "{file}"
        );
    }
}

#[test]
fn program_output_and_the_kernel_log_make_one_fault() {
    let dmesg = "amdgpu 0000:c1:00.0: amdgpu: [gfxhub0] retry page fault (src_id:0 ring:0 vmid:8 pasid:32771)\n\
                 amdgpu 0000:c1:00.0: amdgpu:   in page starting at address 0x00007f0000201000 from IH client 0x1b (UTCL2)\n\
                 amdgpu 0000:c1:00.0: amdgpu: VM_L2_PROTECTION_FAULT_STATUS:0x00841051\n";
    let fault = page_fault(0x7f00_0020_0000, "Unknown");
    for [first, second] in [[dmesg, &fault], [&fault, dmesg]] {
        assert_has(
            &Job::new().log(first).log(second).finding(),
            json!({"outcome": "MAF", "fault_address": "0x7f0000200000", "access": "write", "gpu_node": "2"}),
        );
    }
}

#[test]
fn among_a_thousand_ranks_the_one_that_died_is_the_cause() {
    let job = (0..1000).fold(Job::new(), |job, rank| {
        job.log(match rank {
            581 => format!("[rank581]: {}", page_fault(0x7000, "Unknown")),
            _ => format!(
                "[rank{rank}]:[E101 10:00:00.000000000 ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog caught collective \
                 operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) \
                 ran for 600{rank:03} milliseconds before timing out.\n"
            ),
        })
    });
    let folder = Job::new().with(job.folder.path());
    let finding = folder.finding();
    assert_has(&finding, json!({"outcome": "MAF", "rank": 581}));
    assert_eq!(finding["groups"].as_array().unwrap().len(), 2);
    assert_has(&finding["groups"][0], json!({"count": 1, "ranks": [581]}));
    assert_has(
        &finding["groups"][1],
        json!({"count": 999, "fault_class": "collective_timeout"}),
    );
    assert_eq!(
        finding["consequences"][0]["fault_class"],
        "collective_timeout"
    );
    let text = folder.run(&[]).stdout;
    assert!(
        text.contains("0-580 582-999") && text.lines().count() < 50,
        "{text}"
    );
}

#[test]
fn a_log_may_come_on_stdin_or_compressed() {
    let job = Job::new().log(page_fault(0x7000, "Unknown"));
    let stdin = File::open(&job.inputs[0]).unwrap();
    let piped = run(command()
        .args(["triage", "-", "--format", "json"])
        .stdin(stdin));
    assert_has(
        &piped.exits(1).json(),
        json!({"fault_address": "0x7000", "sources": ["stdin"]}),
    );
    let script =
        "seq 99999 | cat 0.log - | gzip | head -c 99999 > cut && wavetrap triage cut --format json";
    let finding = shell(script, job.folder.path()).exits(1).json();
    assert_mentions(&finding["notes"], "cut off");
}

#[test]
fn what_cannot_be_read_is_an_error_alone_and_a_note_beside_a_fault() {
    let junk = Job::new()
        .log("")
        .log(b"\x7fELF\x02\x01\x01\0\0\0\0\0".repeat(99))
        .log(b"\x1f\x8b\x08\0");
    let (absent, hollow) = (junk.folder.path().join("absent"), Job::new());
    for (input, cause) in [
        (&*junk.inputs[0], "empty"),
        (&junk.inputs[1], "binary"),
        (&junk.inputs[2], "cut off"),
        (&absent, "No such file"),
        (hollow.folder.path(), "holds no log"),
        (junk.folder.path(), "binary"),
    ] {
        let run = triage(input, &[]).exits(2);
        assert!(
            run.stderr.contains(input.to_str().unwrap()) && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
        assert_eq!(run.stdout, "");
        let finding = Job::new()
            .log(page_fault(0, "Unknown"))
            .with(input)
            .finding();
        assert_eq!(finding["outcome"], "MAF");
        assert_mentions(&finding["notes"], cause);
    }
}

#[test]
fn a_pass_survives_junk_in_a_folder_but_not_a_named_file_that_is_missing() {
    let job = Job::new().log("all is well\n").log([0; 99]);
    let script = "mkfifo pipe && ln -s . loop && wavetrap triage . --format json";
    let finding = shell(script, job.folder.path()).exits(0).json();
    assert_mentions(&finding["notes"], "./pipe");
    let absent = job.folder.path().join("absent");
    let finding = Job::new().with(&job.inputs[0]).with(absent).finding();
    assert_eq!(finding["fault_class"], "inconclusive");
    assert_mentions(&finding["notes"][0], "absent");
}

#[test]
fn nothing_in_a_log_or_its_name_steers_the_terminal() {
    let hostile = "\x1b]0;title\x07\x1b[2J\u{9b}1m\u{202e}\x08";
    let job = Job::new();
    let log = format!(
        "{hostile}\nMemory Fault Error [host: h{hostile}, GPU index: 0, faulting addr: 0x7000, kernel: k{hostile}]\n"
    );
    fs::write(job.folder.path().join(hostile), log).unwrap();
    fs::write(job.folder.path().join(format!("empty{hostile}")), "").unwrap();
    for format in ["text", "json", "markdown", "html"] {
        let report = triage(job.folder.path(), &["--format", format])
            .exits(1)
            .stdout;
        assert!(
            !report.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\x08']),
            "{report}"
        );
    }
}

#[test]
fn a_trace_gives_leads_and_blames_no_kernel() {
    let log = ":3:rocvirtual.cpp :731 : 100 us:  Arg1:  out = ptr:0x7f0000100000 obj:[0x7f0000100000-0x7f0000200000]\n\
               :3:rocvirtual.cpp :2898: 101 us:  ShaderName : _Z5scalePfi\n";
    let finding = Job::new()
        .log(log.to_owned() + &page_fault(0x7f00_0020_0000, "Unknown"))
        .finding();
    assert_eq!(finding["kernel_name"], Value::Null);
    assert_mentions(
        &finding["leads"][0],
        "0 bytes past the end of a 1 MiB buffer",
    );
    assert_mentions(&finding["leads"][0], "argument 1 of scale(float*, int)");
    assert_has(
        &finding["scene"]["launches"][0],
        json!({"line": 2, "failed": false}),
    );
}
