//! The excerpts of `testdata/logs` against their labels.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};
use wavetrap_finding::{Address, FaultClass};
use wavetrap_logs::{decide, examine};

#[test]
fn every_label_is_found_and_nothing_unlabelled_is_claimed() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/logs");
    let labels = fs::read_to_string(folder.join("labels.jsonl")).unwrap();
    let mut misses = Vec::new();
    for line in labels.lines() {
        let label: Value = serde_json::from_str(line).unwrap();
        let file = label["file"].as_str().unwrap();
        let cause = decide([examine(file, File::open(folder.join(file)).unwrap()).unwrap()]).cause;
        let (class, details) = cause.map_or((FaultClass::NoGpuFault, Default::default()), |it| {
            (it.class, it.details)
        });
        let found = json!({
            "fault_class": class,
            "fault_address": details.address.map(Address),
            "kernel_name": details.kernel,
            "gpu_node": details.node,
            "access": details.access,
            "rank": details.rank,
        });
        for (key, value) in found.as_object().unwrap() {
            if *value != label[key] {
                misses.push(format!("{file}: {key} is {value}, labelled {}", label[key]));
            }
        }
    }
    let is_log = |entry: &fs::DirEntry| entry.path().extension().is_some_and(|it| it == "log");
    let logs = fs::read_dir(&folder)
        .unwrap()
        .flatten()
        .filter(is_log)
        .count();
    assert_eq!(labels.lines().count(), logs, "every log needs a label");
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}
