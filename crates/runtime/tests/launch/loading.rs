//! Modules, and launches that must be refused.

use wavetrap_finding::Kind;
use wavetrap_runtime::{Error, Gpu, Launch, Options};
use wavetrap_testkit::Build;

use crate::support::{Rig, VARIANTS, arguments};

const SOURCE: &str = "\
global int total;
global int *global total_pointer = &total;
kernel void add(global int *out, int value) { *out = *total_pointer += value; }
";

fn source() -> Build {
    Build::new("add.cl", SOURCE)
}

fn rig() -> Rig {
    Rig::new(source(), VARIANTS[0])
}

#[test]
fn each_load_has_variables_of_its_own() {
    let mut rig = rig();
    let out = rig.buffer(&[0]);
    rig.run("add", (1, 1), arguments![out, 5]);
    rig.module = rig.gpu.load(&VARIANTS[0].compile(source())).unwrap();
    rig.run("add", (1, 1), arguments![out, 2]);
    assert_eq!(rig.read(out, 1), [2]);
}

#[test]
fn an_unloaded_module_is_gone() {
    let mut rig = rig();
    let (kernel, total) = (
        rig.module.kernel("add").unwrap(),
        rig.module.variable("total").unwrap(),
    );
    rig.gpu.unload(&rig.module, 3);
    assert!(
        rig.gpu
            .launch(&kernel, &Launch::new([1; 3], [1; 3], &[]))
            .is_err()
    );
    rig.module = rig.gpu.load(&VARIANTS[0].compile(source())).unwrap();
    assert_eq!(
        rig.launch("add", (1, 1), arguments![total.address, 2])
            .violations[0]
            .kind,
        Kind::UseAfterFree
    );
}

#[test]
fn an_unsupported_target_is_named() {
    let error = rig()
        .gpu
        .load(&source().code_object("gfx1030").bytes())
        .unwrap_err();
    assert!(error.is_unsupported());
    assert_eq!(error.to_string(), "code for gfx1030 is not supported");
}

#[test]
fn code_for_the_generic_target_runs() {
    let mut rig = rig();
    rig.module = rig
        .gpu
        .load(&source().code_object("gfx9-4-generic").bytes())
        .unwrap();
    let out = rig.buffer(&[0]);
    rig.run("add", (1, 1), arguments![out, 5]);
    assert_eq!(rig.read(out, 1), [5]);
}

#[test]
fn arguments_must_match_the_metadata() {
    let kernel = rig().module.kernel("add").unwrap();
    assert!(matches!(
        kernel.pack(arguments![0u64]),
        Err(Error::ArgumentCount {
            expected: 2,
            given: 1
        })
    ));
    assert!(matches!(
        kernel.pack(arguments![0u64, 0, 0]),
        Err(Error::ArgumentCount {
            expected: 2,
            given: 3
        })
    ));
    assert!(matches!(
        kernel.pack(arguments![0u64, 0u64]),
        Err(Error::ArgumentSize {
            index: 1,
            expected: 4,
            given: 8
        })
    ));
}

#[test]
fn impossible_launches_are_refused() {
    let mut rig = rig();
    let kernel = rig.module.kernel("add").unwrap();
    let (plain, huge) = (Launch::new([1; 3], [1; 3], &[]), vec![0; 2 << 20]);
    for launch in [
        Launch {
            group: [1, 0, 1],
            ..plain
        },
        Launch {
            group: [257, 1, 1],
            ..plain
        },
        Launch {
            group: [u16::MAX; 3],
            ..plain
        },
        Launch {
            grid: [u32::MAX; 3],
            cooperative: true,
            ..plain
        },
        Launch {
            dynamic_lds_bytes: u32::MAX,
            ..plain
        },
        Launch {
            arguments: &huge,
            ..plain
        },
    ] {
        let result = rig.gpu.launch(&kernel, &launch);
        assert!(matches!(result, Err(Error::Refused(_))), "{result:?}");
    }
}

#[test]
fn no_damaged_code_object_panics() {
    let file = VARIANTS[0].compile(source());
    let mut random = fastrand::Rng::with_seed(0x10ad);
    let mut gpu = Gpu::new(Options {
        threads: 1,
        step_limit: 10_000,
        ..Options::default()
    });
    let (mut ran, mut refused) = (0, 0);
    for _ in 0..3000 {
        let mut file = file.clone();
        for _ in 0..random.usize(1..8) {
            let at = random.usize(..file.len());
            file[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        let outcome = gpu.load(&file).and_then(|module| {
            let launch = Launch::new([70, 1, 1], [70, 1, 1], &[]);
            let outcome = module
                .kernel("add")
                .and_then(|kernel| gpu.launch(&kernel, &launch));
            gpu.unload(&module, 0);
            outcome
        });
        *if outcome.is_ok() {
            &mut ran
        } else {
            &mut refused
        } += 1;
    }
    assert!(
        ran > 100 && refused > 100,
        "{ran} ran, {refused} were refused"
    );
}
