//! `info`, `repair` and `convert`.

use std::fs;

use serde_json::json;
use wavetrap_hrr::{Call, Format, Hash, Launch, Writer};

use crate::support::{recording, wavetrap};

#[test]
fn info_describes_each_process_of_a_root() {
    let root = recording("two_ranks.hrr");
    let report = wavetrap(&[&"info", &root, &"--format", &"json"])
        .exits(0)
        .json();
    let (whole, torn) = (&report["processes"][0], &report["processes"][1]);
    assert_eq!(
        (&whole["complete"], &whole["id_table"]),
        (&json!(true), &json!("T550"))
    );
    assert_eq!(whole["calls"]["hipMemcpy"], 3);
    assert_eq!(
        whole["kernels"][0],
        json!({ "name": "_Z5relaxPii", "demangled": "relax(int*, int)", "launches": 40 })
    );
    assert_eq!(
        (&torn["pid"], &torn["ending"]),
        (&json!(32663), &json!("crashed"))
    );
    assert_eq!(
        torn["tear"],
        json!({ "offset": 8179, "lost_bytes": 13, "garbled": false })
    );

    let text = wavetrap(&[&"info", &root]).exits(0).stdout;
    for part in [
        "2 processes",
        "version 3, id table T550",
        "offset 8179",
        "40  relax(int*, int)",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
fn info_lists_events_with_their_fields() {
    let archive = recording("module_api.hrr");
    let report = wavetrap(&[&"info", &archive, &"--events", &"--format", &"json"])
        .exits(0)
        .json();
    let events = report["processes"][0]["events"].as_array().unwrap();
    assert_eq!(events.len(), 13);
    assert_eq!(
        events[1]["fields"]["blob_hash"],
        "357c3d83724c6b057bf9a7c5a95d9473"
    );
    assert_eq!(events[5]["fields"]["grid"], json!([4, 1, 1]));
    assert_eq!(
        events[5]["fields"]["arguments"][1]["pointer"],
        events[0]["fields"]["ptr"]
    );
    let text = wavetrap(&[&"info", &archive, &"--events"]).exits(0).stdout;
    assert!(
        text.contains("hipMalloc ret=0 ptr=0x7fd740200000 size=2000\n"),
        "{text}"
    );
}

#[test]
fn info_takes_another_id_table_and_shows_that_it_fits_badly() {
    let archive = recording("vector_add.hrr");
    let text = wavetrap(&[&"info", &archive, &"--id-table", &"T553"])
        .exits(0)
        .stdout;
    assert!(
        text.contains("id table T553") && text.contains("is the id table right?"),
        "{text}"
    );
    wavetrap(&[&"info", &archive, &"--id-table", &"T1"]).exits(2);
}

#[test]
fn info_names_missing_files_and_keeps_strange_text_harmless() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(folder.path(), Format::new(12)).unwrap();
    let name = "k\x1b[2J\n\u{202e}";
    writer.describe(
        "metadata",
        json!({ "devices": [{ "gcn_arch_name": name }] }),
    );
    writer
        .launch(&Launch::new(name, [1; 3], [1; 3], Vec::new()))
        .unwrap();
    writer
        .write(&Call::new("hipMemcpy").hash("blob_hash", Hash::of(b"a")))
        .unwrap();
    writer.finish().unwrap();
    let text = wavetrap(&[&"info", &folder.path(), &"--events"])
        .exits(0)
        .stdout;
    assert_eq!(text.matches(r"k\u{1b}[2J\n\u{202e}").count(), 3, "{text}");
    assert!(text.contains("event 1 needs blobs/af/af63dc4c8601ec8c61c4bcf88623f95a.blob"));
    let report = wavetrap(&[&"info", &folder.path(), &"--format", &"json"]).json();
    assert_eq!(report["processes"][0]["kernels"][0]["name"], name);
}

#[test]
fn a_crash_is_still_a_crash_after_convert_and_repair() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.hrr");
    let arguments: [&dyn AsRef<_>; 6] = [
        &"convert",
        &recording("two_ranks.hrr"),
        &"-o",
        &out,
        &"--to-version",
        &"12",
    ];
    assert!(
        wavetrap(&arguments)
            .exits(0)
            .stderr
            .contains("pid-32663: the recording is incomplete")
    );
    assert!(
        wavetrap(&arguments)
            .exits(2)
            .stderr
            .contains("exists already")
    );
    assert!(
        wavetrap(&[&"repair", &out])
            .exits(0)
            .stdout
            .contains("pid-32663: repaired with 94 events")
    );
    let again = wavetrap(&[&"repair", &out, &"--format", &"json"])
        .exits(0)
        .json();
    assert_eq!(again["processes"][1]["changed"], false);
    let report = wavetrap(&[&"info", &out, &"--format", &"json"]).json();
    let process = &report["processes"][1];
    assert_eq!(
        (&process["format_version"], &process["complete"]),
        (&json!(12), &json!(false))
    );

    fs::write(out.join("pid-32662/events.bin"), "garbage").unwrap();
    for command in ["info", "repair"] {
        let run = wavetrap(&[&command, &out]).exits(2);
        assert!(
            run.stdout.contains("pid-32663")
                && run.stderr.contains("pid-32662/events.bin: offset 0")
        );
    }
}
