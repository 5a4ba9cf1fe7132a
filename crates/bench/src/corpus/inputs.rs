//! Finds the files to sweep.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wavetrap_testkit::{TARGETS, Triton, toolchain};

/// The folders that `scripts/install-corpus` makes.
const PACKAGES: [&str; 3] = ["amd-aiter", "cupy-rocm-7-0", "cyllama-rocm"];
const TRITON_SOURCE: &str = "crates/runtime/tests/kernels/programs/triton_kernels.py";

/// Files that are reported together. Those with no GPU code are passed over later.
pub struct Package {
    pub name: String,
    pub files: Vec<PathBuf>,
}

/// A package for each path, or with no paths the whole corpus.
pub fn packages(paths: &[PathBuf]) -> Result<Vec<Package>> {
    if !paths.is_empty() {
        return paths
            .iter()
            .map(|path| package(path.display().to_string(), path))
            .collect();
    }
    let installed = PACKAGES.iter().map(|&name| {
        let folder = toolchain::root().join("corpus").join(name);
        ensure!(
            folder.join(".stamp").exists(),
            "{name} is missing; run scripts/install-corpus"
        );
        package(name.to_owned(), &folder)
    });
    installed.chain([triton()]).collect()
}

fn package(name: String, path: &Path) -> Result<Package> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        files.extend(Some(entry?.into_path()).filter(|path| path.is_file()));
    }
    Ok(Package { name, files })
}

/// The kernels of the engine's tests, at the tile sizes of real models.
fn triton() -> Result<Package> {
    let source =
        fs::read_to_string(toolchain::workspace().join(TRITON_SOURCE)).context(TRITON_SOURCE)?;
    let matmul = |element| {
        Triton::new(&source, "matmul", &["*fp32", element, element, "i32"])
            .constant("n", 4096)
            .constant("k", 4096)
            .constant("TILE", 128)
            .constant("DEPTH", 64)
    };
    let softmax =
        Triton::new(&source, "softmax", &["*fp32", "*fp32", "i32"]).constant("WIDTH", 4096);
    let attention = Triton::new(
        &source,
        "attention",
        &["*fp32", "*fp16", "*fp16", "*fp16", "i32", "fp32"],
    )
    .constant("TILE", 64)
    .constant("HEAD", 64);
    let mut files = Vec::new();
    for target in TARGETS {
        let fp8 = if target == "gfx942" {
            "*fp8e4b8"
        } else {
            "*fp8e4nv"
        };
        let matmuls = ["*fp16", "*bf16", "*fp32", fp8].map(matmul);
        for kernel in matmuls.iter().chain([&softmax, &attention]) {
            for buffers in [false, true] {
                let compiled = kernel.clone().buffer_instructions(buffers).compile(target);
                files.push(compiled.code.path().to_owned());
            }
        }
    }
    Ok(Package {
        name: "triton".to_owned(),
        files,
    })
}
