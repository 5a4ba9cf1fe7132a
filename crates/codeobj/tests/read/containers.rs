use std::io::Write;

use wavetrap_codeobj::{CodeObject, Error, images};
use wavetrap_testkit::{Build, Compression};

use crate::sample;

const TARGETS: [&str; 3] = ["gfx1100", "gfx90a:xnack-", "gfx942"];

fn plain_bundle() -> Vec<u8> {
    sample().bundle(&TARGETS, Compression::None).bytes()
}

/// A bundle as LLVM 17 wrote it where it had no zstd. No pinned tool still does.
pub fn version_1_zlib(plain: &[u8]) -> Vec<u8> {
    let header = [
        b"CCOB\x01\0\0\0",
        &(plain.len() as u32).to_le_bytes()[..],
        &[0xaa; 8],
    ]
    .concat();
    let mut encoder = flate2::write::ZlibEncoder::new(header, flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn every_form() -> Vec<Vec<u8>> {
    let compressed = [Compression::Version2, Compression::Version3]
        .map(|form| sample().bundle(&TARGETS, form).bytes());
    [
        [version_1_zlib(&plain_bundle()), plain_bundle()],
        compressed,
    ]
    .concat()
}

fn contents(file: &[u8]) -> Vec<(String, Vec<u8>)> {
    let images = images(file).unwrap().into_iter();
    images
        .map(|image| {
            (
                image.target_id().to_owned(),
                image.bytes().unwrap().into_owned(),
            )
        })
        .collect()
}

fn expected() -> Vec<(String, Vec<u8>)> {
    TARGETS
        .map(|target| (target.to_owned(), sample().code_object(target).bytes()))
        .into()
}

#[test]
fn every_form_of_bundle_gives_back_what_was_bundled() {
    for (form, bundle) in every_form().iter().enumerate() {
        assert!(contents(bundle) == expected(), "form {form}");
    }
}

#[test]
fn bundles_may_follow_each_other_with_padding() {
    let file = every_form().join(&[0; 100][..]);
    assert!(contents(&file) == vec![expected(); 4].concat());
}

#[test]
fn a_bare_code_object_is_its_own_image() {
    let file = sample().code_object("gfx942").bytes();
    assert!(contents(&file) == [("gfx942".to_owned(), file.clone())]);
}

#[test]
fn a_program_gives_the_kernels_of_its_fat_binary() {
    let source =
        "#include <hip/hip_runtime.h>\n__global__ void one(int *p) { *p = 1; }\nint main() {}";
    let program = Build::new("one.hip", source)
        .hip_program(&["gfx90a:xnack-", "gfx942"], Compression::Version3)
        .bytes();
    let images = images(&program).unwrap();
    assert_eq!(
        Vec::from_iter(images.iter().map(|image| image.processor())),
        ["gfx90a", "gfx942"]
    );
    let bytes = images[1].bytes().unwrap();
    assert_eq!(
        CodeObject::parse(&bytes)
            .unwrap()
            .metadata()
            .unwrap()
            .kernels[0]
            .name,
        "_Z3onePi"
    );
}

#[test]
fn files_with_no_gpu_code_say_which_kind_they_are() {
    let program = Build::new("host.c", "int main() {}").host_program().bytes();
    assert_eq!(images(&program).unwrap_err(), Error::NoDeviceCode);
    assert_eq!(images(b"#!/bin/sh").unwrap_err(), Error::UnknownFormat);
}

#[test]
fn listing_decompresses_only_the_start() {
    let source = "global int noise[] = {\n#include \"noise.h\"\n};";
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..150_000)
        .map(|_| format!("{},", random.i32(..)))
        .collect();
    let build = Build::new("noise.cl", source).header("noise.h", &noise);
    let mut bundle = build.bundle(&["gfx942"], Compression::Version3).bytes();
    assert!(images(&bundle).unwrap()[0].bytes().unwrap() == build.code_object("gfx942").bytes());

    let middle = bundle.len() / 2;
    bundle[middle..].fill(0xff);
    let listed = images(&bundle).unwrap();
    assert_eq!(listed[0].target_id(), "gfx942");
    assert!(listed[0].bytes().is_err());
}

#[test]
fn a_declared_size_past_the_limit_is_refused() {
    let mut bundle = sample().bundle(&TARGETS, Compression::Version3).bytes();
    bundle[16..24].copy_from_slice(&(1u64 << 40).to_le_bytes());
    let message = images(&bundle).unwrap_err().to_string();
    assert!(message.contains("the limit is"), "{message}");
}

#[test]
fn an_error_names_the_offset_of_its_bundle() {
    let bundle = plain_bundle();
    let file = [&bundle, &bundle[..bundle.len() - 1]].concat();
    let error = images(&file).unwrap_err();
    assert!(
        matches!(error, Error::Malformed { offset, .. } if offset == bundle.len() as u64),
        "{error}"
    );
}
