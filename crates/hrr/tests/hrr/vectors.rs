//! Bytes that were worked out from the format's description, apart from this crate.

use std::fs;

use wavetrap_hrr::{
    Argument, ArgumentKind, Call, Format, Hash, Region, RegionKind, RegionOp, Store, Writer,
};

use crate::support::*;

const VERSION_12: &str = "454852520c000300
    d700000000000000000000ca9a3b000000006400000000000000340000000000
      0000000000002012407f00001000000000000000
    03010100000000000000e8cd9a3b000000006400000000000000500000000000
      0000000000002012407f000000000000d15500001000000000000000010000002181c09f079ac384f7f961e1f85d9ae3
    36010200000000000000d0d19a3b000000006400000000000000480000000000
      0000000000110000d055000000000000d3550000f349122f3865b228bfb3eca230391af600000000
    34010300000000000000b8d59a3b000000006400000000000000880000000000
      000000000000000001006bf349122f3865b228bfb3eca230391af6010000000100000001000000040000000100000001000000
      000000000300000001080000002012407f000000040004000000030c000900000000002012407f0000010004000000000000000000
    ffff0400000000000000a0d99a3b0000000064000000000000002c0000000000
      040000000000000048454f46";

const SIDECAR: &str = "4852525201000000
    fdff000000000000000000ca9a3b000000000000000000000000480000000000
      0100000000000000 000000000000000000002012407f0000100000000000000000ca9a3b00000000";

fn unhex(text: &str) -> Vec<u8> {
    hex::decode(text.split_whitespace().collect::<String>()).unwrap()
}

fn one_to_four() -> Vec<u8> {
    [1u32, 2, 3, 4].map(u32::to_le_bytes).concat()
}

fn colliding_pair() -> [Vec<u8>; 2] {
    [0, 2].map(|flip| {
        (0..1024u32)
            .map(|index| (index.count_ones() as u8 % 2 * 2) ^ flip)
            .collect()
    })
}

fn vector_launch() -> wavetrap_hrr::Launch<'static> {
    let mut launch = launch_on(ADDRESS);
    let bytes = [&9u32.to_le_bytes()[..], &ADDRESS.to_le_bytes()].concat();
    launch.kernel.arguments.push(Argument {
        kind: ArgumentKind::Struct(vec![4]),
        bytes: bytes.into(),
    });
    launch.kernel.code_object = Some(Hash::of(b"\x7fELF"));
    launch.grid = [1; 3];
    launch
}

fn write_vector(writer: &mut Writer) {
    let (data, module) = (
        writer.blob(&one_to_four()).unwrap(),
        writer.code_object(b"\x7fELF").unwrap(),
    );
    writer
        .call("hipMalloc", &[("ptr", ADDRESS), ("size", 16)])
        .unwrap();
    let copy = Call::new("hipMemcpy")
        .set("dst", ADDRESS)
        .set("src", 0x55d1 << 32)
        .set("sizeBytes", 16);
    writer
        .write(&copy.set("kind", 1).hash("blob_hash", data))
        .unwrap();
    let load = Call::new("hipModuleLoadData")
        .set("module", 0x55d0_0000_1100)
        .set("image", 0x55d3 << 32);
    writer.write(&load.hash("co_hash", module)).unwrap();
    writer.launch(&vector_launch()).unwrap();
}

#[test]
fn hashes_are_the_known_ones() {
    let [first, second] = colliding_pair();
    for (bytes, name) in [
        (vec![], "cbf29ce48422232500000100000001b3"),
        (b"a".to_vec(), "af63dc4c8601ec8c61c4bcf88623f95a"),
        (b"foobar".to_vec(), "85944171f73967e835d21c5005f057e8"),
        (vec![0; 16], "88201fb960ff64658d44c0053e1a02f3"),
        ((0..=255).collect(), "4242dc5249c33625042cd2895c50ddb3"),
        (vec![0; 1 << 20], "a96777069d6223257392e1ade94001b3"),
        (one_to_four(), "84c39a079fc08121e39a5df8e161f9f7"),
        (b"\x7fELF".to_vec(), "28b265382f1249f3f61a3930a2ecb3bf"),
        (first, "cf41bbea867563256fa71a552d7281b3"),
        (second, "cf41bbea867563256fa71a552d7281b3"),
    ] {
        assert_eq!(Hash::of(&bytes).to_string(), name);
    }
}

#[test]
fn blobs_whose_hashes_collide_are_both_kept() {
    let mut hashes = Vec::new();
    let folder = written(Format::new(4), |writer| {
        hashes.extend(colliding_pair().map(|bytes| writer.blob(&bytes).unwrap()));
    });
    let process = open(&folder);
    let read = |&hash| {
        process
            .open(Store::Blobs, hash)
            .unwrap()
            .read_all()
            .unwrap()
    };
    assert_eq!(
        hashes.iter().map(read).collect::<Vec<_>>(),
        colliding_pair()
    );
}

#[test]
fn the_writer_gives_the_known_bytes() {
    let folder = written(Format::new(12), write_vector);
    assert_eq!(
        fs::read(folder.path().join("events.bin")).unwrap(),
        unhex(VERSION_12)
    );

    let folder = written(Format::new(4), write_vector);
    let bytes = fs::read(folder.path().join("events.bin")).unwrap();
    assert_eq!((bytes.len(), &bytes[..8]), (384, &b"EHRR\x04\0\0\0"[..]));
    assert_eq!(each(&open(&folder), |event| event.id), [224, 275, 327, 325]);
}

#[test]
fn the_known_bytes_read_back() {
    let folder = scratch();
    fs::write(folder.path().join("events.bin"), unhex(VERSION_12)).unwrap();
    let process = open(&folder);
    assert_eq!(process.format(), Format::new(12));
    assert!(process.integrity().unwrap().is_complete());
    let hashes = each(&process, |event| event.hash("blob_hash"));
    assert_eq!(hashes, [None, Some(Hash::of(&one_to_four())), None, None]);
    let launches = each(&process, |event| {
        Some(event.launch()?.unwrap().into_owned())
    });
    assert_eq!(launches, [None, None, None, Some(vector_launch())]);
}

#[test]
fn sidecars_are_the_known_bytes_and_merge_by_time() {
    let block = Region {
        op: RegionOp::Add,
        kind: RegionKind::Block,
        device: 0,
        tag: 0,
        base: ADDRESS,
        size: 16,
        time_ns: 1_000_000_000,
    };
    let segment = Region {
        kind: RegionKind::Segment,
        time_ns: 0,
        ..block
    };
    let gone = Region {
        op: RegionOp::Delete,
        size: 0,
        ..block
    };
    let folder = written(Format::new(12), |writer| {
        writer.regions("a", &[block]).unwrap();
        writer
            .regions("b", &[gone, Region { size: 0, ..block }, segment])
            .unwrap();
    });
    assert_eq!(
        fs::read(folder.path().join("regions/a.hrrr")).unwrap(),
        unhex(SIDECAR)
    );
    fs::write(folder.path().join("regions/c.hrrr"), &unhex(SIDECAR)[..50]).unwrap();
    let regions = open(&folder).regions();
    assert_eq!(regions.changes, [segment, block, gone]);
    let [problem] = &regions.problems[..] else {
        panic!("{:?}", regions.problems)
    };
    assert!(
        problem
            .to_string()
            .contains("c.hrrr: the record at offset 8 is cut short")
    );
}
