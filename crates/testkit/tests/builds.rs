//! Each kind of build gives what it says, and the cache tells builds apart.

use std::process::Command;

use wavetrap_testkit::{Artifact, Build, Compression, toolchain};

fn disassembly(code: &Artifact) -> String {
    let text = toolchain::run(toolchain::tool("llvm-objdump").arg("-dl").arg(code.path()));
    String::from_utf8(text).unwrap()
}

#[test]
fn every_language_gives_a_code_object() {
    let hip = "#include <hip/hip_runtime.h>\n__global__ void k(int *p) { *p = 0x1234; }";
    let c = "#include <gpuintrin.h>\n__gpu_kernel void k(int *p) { *p = 0x1234; }";
    for (name, text) in [
        ("k.hip", hip),
        ("k.c", c),
        ("k.cl", "kernel void k(global int *p) { *p = 0x1234; }"),
        ("k.s", "v_mov_b32 v0, 0x1234"),
    ] {
        let text = disassembly(&Build::new(name, text).line_tables().code_object("gfx942"));
        assert!(text.contains("0x1234") && text.contains(name), "{text}");
    }
}

#[test]
fn bundles_are_stored_as_asked() {
    let build = Build::new("k.cl", "kernel void k(void) {}");
    for (compression, magic) in [
        (Compression::None, &b"__CLANG_OFFLOAD_BUNDLE__"[..]),
        (Compression::Version2, b"CCOB\x02\0"),
        (Compression::Version3, b"CCOB\x03\0"),
    ] {
        let bundle = build.bundle(&["gfx90a", "gfx950"], compression);
        assert!(bundle.bytes().starts_with(magic), "{compression:?}");
    }
}

#[test]
fn a_changed_header_or_flag_is_a_new_build() {
    let status = |header: &str, flag: &str| {
        let source = "#include \"a.h\"\nint main(void) { return A + B; }";
        let build = Build::new("sum.c", source).header("a.h", header);
        let program = build.flags([flag]).host_program();
        Command::new(program.path()).status().unwrap().code()
    };
    assert_eq!(status("#define A 1", "-DB=10"), Some(11));
    assert_eq!(status("#define A 2", "-DB=10"), Some(12));
    assert_eq!(status("#define A 2", "-DB=20"), Some(22));
}

#[test]
#[should_panic(expected = "invalid instruction")]
fn a_failed_build_shows_the_compilers_words() {
    Build::new("k.s", "v_nothing v0").code_object("gfx942");
}
