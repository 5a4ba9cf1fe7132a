use wavetrap_codeobj::{ArgumentKind, CodeObject, Error, Hidden, SourceMap, SymbolKind};
use wavetrap_testkit::Build;
use wavetrap_testkit::toolchain::{run, tool};

use crate::sample;

const ABI_VERSION: usize = 8;
const FLAGS: usize = 48;

#[test]
fn every_processor_has_the_name_that_llvm_gives_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut file = sample().code_object("gfx942").bytes();
    let mut readelf = tool("llvm-readelf");
    let mut ours = Vec::new();
    for number in 0x20..=0xff {
        file[FLAGS] = number;
        let path = folder.path().join(number.to_string());
        std::fs::write(&path, &file).unwrap();
        readelf.arg(path);
        ours.push(CodeObject::parse(&file).unwrap().processor().name());
    }
    let headers = String::from_utf8(run(readelf.arg("--file-header"))).unwrap();
    let flags = headers
        .lines()
        .filter(|line| line.trim_start().starts_with("Flags:"));
    let theirs: Vec<_> = flags
        .map(|line| line.split(", ").find(|flag| flag.starts_with("gfx")))
        .collect();
    let withdrawn = [Some("gfx940"), Some("gfx941")];
    let ours: Vec<_> = ours
        .into_iter()
        .map(|name| name.filter(|_| !withdrawn.contains(&name)))
        .collect();
    assert_eq!(ours, theirs);
}

#[test]
fn version_2_is_refused_by_name() {
    let mut file = sample().code_object("gfx942").bytes();
    file[ABI_VERSION] = 0;
    assert_eq!(
        CodeObject::parse(&file).unwrap_err(),
        Error::UnsupportedVersion(2)
    );
}

#[test]
fn metadata_describes_each_kernel_in_every_version() {
    for version in 4..=6 {
        let build = sample()
            .code_object_version(version)
            .flags(["-cl-kernel-arg-info"]);
        let file = build.code_object("gfx942").bytes();
        let object = CodeObject::parse(&file).unwrap();
        assert_eq!(object.version(), u16::from(version));
        let [first, second] = &object.metadata().unwrap().kernels[..] else {
            panic!("two kernels are expected");
        };
        let arguments = first
            .explicit_arguments()
            .map(|a| (a.name.as_deref().unwrap(), a.offset, a.size, a.kind.clone()));
        assert_eq!(
            Vec::from_iter(arguments),
            [
                ("tag", 0, 1, ArgumentKind::Value),
                ("out", 8, 8, ArgumentKind::Pointer),
                ("pair", 16, 16, ArgumentKind::Value)
            ]
        );
        let group_size = first
            .arguments
            .iter()
            .find(|a| a.kind == ArgumentKind::Hidden(Hidden::GroupSize(0)));
        assert_eq!(
            group_size.map(|a| a.offset),
            (version > 4).then_some(32 + 12)
        );
        assert_eq!(
            (&*second.symbol, second.lds_bytes, second.max_group_size),
            ("second.kd", 132, Some(64))
        );
    }
}

#[test]
fn symbols_segments_and_relocations_agree() {
    let file = sample().code_object("gfx942").bytes();
    let object = CodeObject::parse(&file).unwrap();
    let (symbols, segments) = (object.symbols().unwrap(), object.segments().unwrap());
    let symbol = |name| *symbols.iter().find(|symbol| symbol.name == name).unwrap();
    let segment = |address| {
        *segments
            .iter()
            .rfind(|segment| segment.address <= address)
            .unwrap()
    };

    let kinds = ["first", "first.kd", "zeros"].map(|name| symbol(name).kind);
    assert_eq!(
        kinds,
        [
            SymbolKind::Function,
            SymbolKind::Descriptor,
            SymbolKind::Variable
        ]
    );
    assert_eq!(
        object.text_sections().unwrap()[0].index,
        symbol("first").section
    );
    assert!(!segment(symbol("first").address).writable);

    let counter = symbol("counter").address;
    let data = segment(counter);
    assert!(data.writable && data.size >= data.bytes.len() as u64 + 4000);
    assert_eq!(data.bytes[(counter - data.address) as usize], 7);

    let relocations = object.relocations().unwrap();
    let patch = relocations
        .iter()
        .find(|r| r.address == symbol("counter_pointer").address)
        .unwrap();
    assert_eq!(
        patch.symbol_address.unwrap_or(0) + patch.addend as u64,
        counter
    );
}

/// The (file, line) stacks at every dword of the code.
fn stacks(build: &Build) -> Vec<Vec<(String, Option<u32>)>> {
    let file = build.code_object("gfx942").bytes();
    let object = CodeObject::parse(&file).unwrap();
    let (text, lines) = (
        object.text_sections().unwrap()[0],
        SourceMap::new(&object).unwrap(),
    );
    let addresses = (text.address..).step_by(4).take(text.bytes.len() / 4);
    addresses
        .map(|at| {
            lines
                .frames(at)
                .into_iter()
                .map(|frame| (frame.file, frame.line))
                .collect()
        })
        .collect()
}

#[test]
fn inlined_code_has_a_frame_for_each_call() {
    for flag in [
        "-gdwarf-4",
        "-gdwarf-5",
        "-Wl,--compress-debug-sections=zlib",
        "-Wl,--compress-debug-sections=zstd",
    ] {
        let is_the_store = |stack: &Vec<(String, Option<u32>)>| matches!(&stack[..], [(file, Some(6)), (_, Some(9)), ..] if file.ends_with("sample.cl"));
        assert!(
            stacks(&sample().flags([flag])).iter().any(is_the_store),
            "{flag}"
        );
    }
}

#[test]
fn code_without_lines_has_no_frames() {
    assert!(stacks(&sample().flags(["-g0"])).iter().all(Vec::is_empty));
}
