//! Damaged files give errors. A failure here is a panic or a hang.

use wavetrap_codeobj::{CodeObject, Error, SourceMap, images};
use wavetrap_testkit::Compression;

use crate::containers::version_1_zlib;
use crate::sample;

fn read_everything(file: &[u8]) -> Result<(), Error> {
    for image in images(file)? {
        let bytes = image.bytes()?;
        let object = CodeObject::parse(&bytes)?;
        if let (Some(lines), Ok(symbols)) = (SourceMap::new(&object), object.symbols()) {
            for symbol in symbols {
                lines.frames(symbol.address.saturating_add(symbol.size / 2));
            }
        }
        let parts = [
            object.segments().err(),
            object.text_sections().err(),
            object.symbols().err(),
            object.relocations().err(),
            object.metadata().err(),
        ];
        parts.into_iter().flatten().next().map_or(Ok(()), Err)?;
    }
    Ok(())
}

fn files() -> [Vec<u8>; 5] {
    let plain = sample().bundle(&["gfx942"], Compression::None).bytes();
    [
        sample().code_object("gfx942").bytes(),
        sample()
            .flags(["-g", "-Wl,--compress-debug-sections=zstd"])
            .code_object("gfx942")
            .bytes(),
        sample().bundle(&["gfx942"], Compression::Version3).bytes(),
        version_1_zlib(&plain),
        plain,
    ]
}

#[test]
fn a_file_cut_anywhere_is_an_error() {
    for file in files() {
        read_everything(&file).unwrap();
        // The last bytes of a zlib stream hold no data.
        for length in (0..file.len() - 16).step_by(7) {
            assert!(read_everything(&file[..length]).is_err(), "cut at {length}");
        }
    }
}

#[test]
fn no_mutation_panics() {
    const EDGES: [u64; 5] = [0, 1 << 31, u32::MAX as u64, 1 << 63, u64::MAX];
    let mut random = fastrand::Rng::with_seed(0xc0de);
    for file in files() {
        let mut errors = 0;
        for _ in 0..1000 {
            let mut file = file.clone();
            for _ in 0..random.usize(1..6) {
                // Headers lie at the start, and section tables at the end.
                let last = file.len() - 8;
                let at = [
                    random.usize(..512),
                    last - random.usize(..1024),
                    random.usize(..last),
                ][random.usize(..3)];
                match random.choice(EDGES).filter(|_| random.bool()) {
                    Some(edge) => file[at & !3..][..8].copy_from_slice(&edge.to_le_bytes()),
                    None => file[at] = random.u8(..),
                }
            }
            errors += usize::from(read_everything(&file).is_err());
        }
        assert!(errors > 50, "only {errors} mutations were noticed");
    }
}
