//! Every version and id table.

use serde_json::json;
use wavetrap_hrr::{Api, Archive, Call, Format, Hash, IdTable, Snapshot, Tail, VERSIONS, Writer};

use crate::support::*;

pub fn formats() -> impl Iterator<Item = Format> {
    VERSIONS.flat_map(|version| {
        IdTable::known_for(version)
            .iter()
            .map(move |&table| Format {
                table,
                ..Format::new(version)
            })
    })
}

fn id(table: &str, name: &str) -> Option<usize> {
    table
        .parse::<IdTable>()
        .unwrap()
        .apis()
        .iter()
        .position(|&api| api == Api::named(name))
}

#[test]
fn ids_are_those_of_the_headers() {
    for (table, launch) in [
        ("T529", 321),
        ("T550", 325),
        ("T551", 325),
        ("T552", 326),
        ("T553", 327),
        ("R544", 308),
    ] {
        assert_eq!(id(table, "hipModuleLaunchKernel"), Some(launch));
    }
    for (version, fat_binary) in [(8, 549), (9, 550), (10, 550), (11, 551), (12, 552)] {
        assert_eq!(
            id(
                &Format::new(version).table.to_string(),
                "__hipRegisterFatBinary"
            ),
            Some(fat_binary)
        );
    }
    for count in [529, 550, 551, 552, 553] {
        assert_eq!(IdTable::Declaration(count).apis().len(), usize::from(count));
    }
}

#[test]
fn a_short_program_is_enough_to_find_the_table() {
    let unseen = [(9, 560), (16, 590)].map(|(version, count)| Format {
        table: IdTable::Dispatch(count),
        ..Format::new(version)
    });
    for format in formats().chain(unseen) {
        let folder = written(format, write_program);
        let process = open(&folder);
        assert_eq!(each(&process, |event| event.name()), PROGRAM, "{format:?}");
        // T551 is T550 with one more id at the end.
        let is_twin = (format.version, format.table) == (4, IdTable::Declaration(550));
        assert_eq!(
            process.format(),
            if is_twin { Format::new(4) } else { format }
        );
        assert_eq!(process.warnings().len(), usize::from(format.version == 16));
        assert!(process.integrity().unwrap().is_complete());
    }
}

#[test]
fn the_table_is_found_however_late_the_first_telling_call_comes() {
    let format = Format {
        table: IdTable::Declaration(529),
        ..Format::new(3)
    };
    let folder = written(format, |writer| {
        let id = writer.id("hipGetLastError").unwrap();
        for _ in 0..70_000 {
            writer.raw(id, &[0; 4]).unwrap();
        }
        write_program(writer);
    });
    assert_eq!(open(&folder).format(), format);
}

#[test]
fn a_given_table_overrides_the_records() {
    let table = IdTable::Declaration(553);
    let archive = Archive::open_with(&recording("vector_add"), Some(table)).unwrap();
    assert_eq!(archive.processes[0].format().table, table);
    assert!(!each(&archive.processes[0], |event| event.name()).contains(&"hipMalloc"));
}

#[test]
fn every_field_of_every_call_reads_back() {
    for format in formats() {
        let fixed = |api: &Api| {
            api.layout(format.version)
                .is_some_and(|layout| layout.tail != Some(Tail::Launch))
        };
        let apis: Vec<_> = format
            .table
            .apis()
            .into_iter()
            .flatten()
            .filter(fixed)
            .collect();
        let numbers = |api: Api| {
            let fields = api.layout(format.version).unwrap().fields.iter();
            fields
                .filter(|field| field.size <= 8)
                .map(|field| field.name)
                .zip(1..)
                .collect::<Vec<_>>()
        };
        let folder = written(format, |writer| {
            for &api in &apis {
                writer.call(api.name(), &numbers(api)).unwrap();
            }
        });
        let read = each(&open(&folder), |event| {
            for (field, number) in numbers(event.api.unwrap()) {
                assert_eq!(
                    event.get(field),
                    Some(number),
                    "{format:?} {} {field}",
                    event.name()
                );
            }
            event.api.unwrap()
        });
        assert_eq!(read, apis);
    }
}

#[test]
fn tails_read_back() {
    let snapshot = Snapshot {
        base: ADDRESS,
        offset: 8,
        length: 4,
        blob: Some(Hash::of(b"data")),
        direction: 0,
    };
    let mut launch = launch_on(ADDRESS);
    launch.snapshots = vec![snapshot; 2];
    launch.attributes = vec![vec![1; 72].into(), vec![2; 72].into()];
    let folder = written(Format::new(13), |writer| {
        writer
            .launch_as("hipLaunchCooperativeKernel", &launch)
            .unwrap();
        let node = Call::new("hipGraphAddKernelNode").pointee("pNodeParams", &[9]);
        writer.write(&node.kernel(&launch.kernel)).unwrap();
        writer
            .write(&Call::new("hipGraphLaunch").snapshots(&launch.snapshots))
            .unwrap();
    });
    let checked = each(&open(&folder), |event| match event.seq {
        0 => assert_eq!(event.launch(), Some(Ok(launch.clone()))),
        1 => {
            assert_eq!(event.kernel_node(), Some(Ok(launch.kernel.clone())));
            assert_eq!(event.pointee("pNodeParams").unwrap()[..2], [9, 0]);
            assert_eq!(event.pointee("pDependencies"), None);
        }
        _ => assert_eq!(event.graph_snapshots().unwrap(), launch.snapshots),
    });
    assert_eq!(checked.len(), 3);
}

#[test]
fn a_record_of_the_other_layout_is_read_by_its_length() {
    let folder = written(Format::new(4), |writer| {
        let id = writer.id("hipMemcpy2D").unwrap();
        writer.raw(id, &[1; 56]).unwrap();
        writer.raw(id, &[1; 88]).unwrap();
        writer.raw(id, &[1; 12]).unwrap();
        write_program(writer);
    });
    let read = each(&open(&folder), |event| {
        (event.hash("d2h_hash").is_some(), event.is_short())
    });
    assert_eq!(read[..3], [(false, false), (true, false), (false, true)]);
}

#[test]
fn the_writer_refuses_what_a_version_cannot_hold() {
    let folder = scratch();
    let mut writer = Writer::create(folder.path(), Format::new(3)).unwrap();
    let mut long = launch_on(ADDRESS);
    long.kernel.name = "k".repeat(65_500).into();
    for (result, reason) in [
        (writer.call("hipInitDevice", &[]), "T550 lacks it"),
        (
            writer.call("hipMemcpy2D", &[("blob_hash_lo", 1)]),
            "no field blob_hash_lo",
        ),
        (
            writer.call("hipSetDevice", &[("deviceId", 1 << 40)]),
            "does not fit",
        ),
        (writer.launch(&long), "version 3 cannot hold"),
    ] {
        assert!(result.unwrap_err().to_string().contains(reason), "{reason}");
    }
    assert!(Writer::create(folder.path(), Format::new(3)).is_err());
}

#[test]
fn metadata_gives_the_architectures_in_either_spelling() {
    let devices = json!([{ "ordinal": 2, "properties": { "gcn_arch_name": "gfx950" } }, { "gcn_arch_name": "gfx90a" }, 7]);
    let folder = written(Format::new(6), |writer| {
        writer.describe("metadata", json!({ "devices": devices }))
    });
    assert_eq!(
        open(&folder).manifest().architectures(),
        [(2, "gfx950"), (1, "gfx90a")]
    );
}
