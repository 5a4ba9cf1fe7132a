//! Compiles Triton kernels ahead of time, with no GPU.

use std::fs;

use serde_json::{Map, Value, json};

use crate::cache::{self, Artifact, Files, OUTPUT};
use crate::toolchain;

const DRIVER: &str = include_str!("../python/compile_triton.py");

/// A `@triton.jit` function and how to specialise it.
#[derive(Clone, Debug)]
pub struct Triton {
    source: String,
    function: String,
    types: Vec<String>,
    constants: Map<String, Value>,
    warps: u32,
    buffer_instructions: bool,
}

/// A compiled Triton kernel. It takes two more pointers after its declared arguments; both may be null.
#[derive(Clone, Debug)]
pub struct TritonKernel {
    /// The code object. The kernel has the function's name.
    pub code: Artifact,
    /// The work-items of a work-group.
    pub group_size: u32,
    /// The dynamic LDS to launch it with.
    pub lds_bytes: u32,
}

impl Triton {
    /// A function of a Python module's text. `types` has Triton's name, such as `*fp16` or `i32`, for
    /// each parameter that is no constant.
    pub fn new(source: &str, function: &str, types: &[&str]) -> Triton {
        Triton {
            source: source.to_owned(),
            function: function.to_owned(),
            types: types.iter().map(|&name| name.to_owned()).collect(),
            constants: Map::new(),
            warps: 4,
            buffer_instructions: false,
        }
    }

    /// Sets a `tl.constexpr` parameter.
    pub fn constant(mut self, name: &str, value: impl Into<Value>) -> Triton {
        self.constants.insert(name.to_owned(), value.into());
        self
    }

    /// Sets the waves of a work-group; the default is 4.
    pub fn warps(mut self, warps: u32) -> Triton {
        self.warps = warps;
        self
    }

    /// Promises that every tensor is under 2 GiB, on which Triton uses buffer instructions.
    pub fn buffer_instructions(mut self, allowed: bool) -> Triton {
        self.buffer_instructions = allowed;
        self
    }

    /// Compiles for a target. Pointers must be 16-byte aligned.
    pub fn compile(&self, target: &str) -> TritonKernel {
        let request = json!({
            "function": self.function,
            "types": self.types,
            "constants": self.constants,
            "warps": self.warps,
            "buffer_instructions": self.buffer_instructions,
            "target": target,
            "output": OUTPUT,
        });
        let files = Files::from([
            ("compile_triton.py".to_owned(), DRIVER.to_owned()),
            ("kernels.py".to_owned(), self.source.clone()),
        ]);
        let mut python = toolchain::python();
        python.env("TRITON_CACHE_DIR", "triton-cache");
        python.args(["compile_triton.py", &request.to_string()]);
        let code = cache::build(&toolchain::pins("python"), &files, &mut python);

        let launch = fs::read(code.path().with_extension("json")).expect("the driver wrote it");
        let (group_size, lds_bytes) = serde_json::from_slice(&launch).expect("two numbers");
        TritonKernel {
            code,
            group_size,
            lds_bytes,
        }
    }
}
