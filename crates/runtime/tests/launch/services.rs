//! What correct kernels get from the runtime.

use wavetrap_runtime::{Launch, Status};
use wavetrap_testkit::Build;

use crate::support::{Rig, arguments, clean, for_each_variant};

fn source() -> Build {
    Build::new("services.hip", include_str!("kernels/services.hip"))
        // Or the compiler takes every group to be whole.
        .flags(["-fno-offload-uniform-block"])
}

fn for_each(test: impl Fn(&mut Rig)) {
    for_each_variant(source(), test);
}

#[test]
fn work_items_know_the_shape_of_a_grid_with_partial_groups() {
    let (grid, group) = ([21, 6, 5], [8, 3, 2]);
    let by_axis = |value: &dyn Fn(usize) -> i32| value(0) | value(1) << 8 | value(2) << 16;
    let expected = (0..21 * 6 * 5).flat_map(|index| {
        let id = [index % 21, index / 21 % 6, index / 126];
        let start = |axis: usize| id[axis] / group[axis] * group[axis];
        [
            by_axis(&|axis| id[axis] / group[axis]),
            by_axis(&|axis| group[axis].min(grid[axis] - start(axis))),
            by_axis(&|axis| [3, 2, 3][axis]),
            3,
        ]
    });
    let expected: Vec<_> = expected.collect();
    for_each(|rig| {
        let out = rig.buffer(&vec![0; expected.len()]);
        clean(rig.launch_with("shape", (1, 1), arguments![out], |launch| {
            (launch.grid, launch.group) = (grid.map(|n| n as u32), group.map(|n| n as u16));
        }));
        assert_eq!(rig.read(out, expected.len()), expected);
    });
}

#[test]
fn arguments_of_mixed_sizes_reach_their_offsets() {
    for_each(|rig| {
        let out = rig.buffer(&[0]);
        let mixed = [4, 8f64.to_bits(), 16];
        rig.run(
            "mixed_arguments",
            (1, 1),
            arguments![1u8, out, 2i16, mixed, 32],
        );
        assert_eq!(rig.read(out, 1), [63]);
    });
}

#[test]
fn dynamic_lds_follows_the_static() {
    for_each(|rig| {
        let data = rig.buffer(&Vec::from_iter(0..100));
        clean(rig.launch_with(
            "reverse_through_lds",
            (1, 100),
            arguments![data],
            |launch| launch.dynamic_lds_bytes = 400,
        ));
        assert_eq!(
            rig.read(data, 100),
            Vec::from_iter((0..100).map(|i| 99 - i + i % 3 * 1000))
        );
    });
}

#[test]
fn generic_pointers_reach_all_three_memories() {
    for_each(|rig| {
        let data = rig.buffer(&[0, 0, 0, 9]);
        rig.run("generic_pointers", (1, 3), arguments![data]);
        assert_eq!(rig.read(data, 3), [300, 21, 9]);
    });
}

#[test]
fn variables_are_initialised_relocated_and_kept() {
    for_each(|rig| {
        let out = rig.buffer(&[0]);
        for expected in [6 + 30 + 4000, 7 + 1 + 30 + 4000] {
            rig.run("use_variables", (1, 1), arguments![out, 2]);
            assert_eq!(rig.read(out, 1), [expected]);
        }
        let managed = rig.module.variable("managed_value").unwrap();
        assert!(managed.managed);
        assert_eq!(rig.read(managed.address, 1), [4000]);
    });
}

#[test]
fn an_alias_shares_a_variables_bytes() {
    for_each(|rig| {
        let (out, alias) = (rig.buffer(&[0]), 0x7e00_0000_1234);
        let weights = rig.module.variable("weights").unwrap();
        rig.gpu.alias(weights, alias, 9).unwrap();
        rig.gpu
            .memory()
            .write(alias + 4, &500i32.to_le_bytes())
            .unwrap();
        rig.run("use_variables", (1, 1), arguments![out, 1]);
        assert_eq!(rig.read(out, 1), [6 + 500 + 4000]);
        assert_eq!(rig.gpu.memory().buffer_at(alias).unwrap().size, 12);
    });
}

#[test]
fn function_pointers_and_recursion_get_a_stack() {
    for_each(|rig| {
        let out = rig.buffer(&[0; 12]);
        rig.run("call_through_table", (1, 12), arguments![out]);
        assert_eq!(
            rig.read(out, 12),
            [0, 1, 4, 2, 8, 5, 12, 13, 16, 34, 20, 89]
        );
    });
}

#[test]
fn only_a_cooperative_grid_can_synchronise() {
    for_each(|rig| {
        let (data, valid) = (rig.buffer(&Vec::from_iter(0..40 * 128)), rig.buffer(&[7]));
        rig.run("rotate_groups", (40, 128), arguments![data, valid]);
        assert_eq!(rig.read(valid, 1), [0]);
        clean(rig.launch_with(
            "rotate_groups",
            (40, 128),
            arguments![data, valid],
            |launch| launch.cooperative = true,
        ));
        assert!(
            rig.read(data, 40 * 128)
                .into_iter()
                .eq((3 * 128..40 * 128).chain(0..3 * 128))
        );
    });
}

#[test]
fn a_grid_barrier_that_one_group_misses_blocks_the_rest() {
    for_each(|rig| {
        let outcome = rig.launch_with("miss_the_barrier", (3, 64), &[], |launch| {
            launch.cooperative = true
        });
        assert_eq!(outcome.status, Status::Blocked);
    });
}

#[test]
fn launches_in_flight_keep_their_own_arguments_and_output() {
    for_each(|rig| {
        let flag = rig.buffer(&[0]);
        let kernel = rig.module.kernel("wait_and_print").unwrap();
        let waiters = [1, 2].map(|name| {
            let packed = kernel.pack(arguments![flag, name]).unwrap();
            let mut running = rig
                .gpu
                .start(&kernel, &Launch::new([1; 3], [1; 3], &packed))
                .unwrap();
            assert_eq!(rig.gpu.run(&mut running), Status::Blocked);
            (name, running)
        });
        rig.run("set_flag", (1, 1), arguments![flag, 8]);
        for (name, mut running) in waiters {
            rig.gpu.run(&mut running);
            assert_eq!(
                clean(rig.gpu.finish(running)).output.text,
                format!("{name} waits\n{name} saw 8\n")
            );
        }
    });
}

#[test]
fn malloc_gives_blocks_that_outlive_their_launch() {
    for_each(|rig| {
        let (blocks, sums) = (rig.buffer(&[0; 2 * 140]), rig.buffer(&[0; 140]));
        for bytes in [24, 3000, 100_000] {
            rig.run("allocate", (2, 70), arguments![blocks, bytes as u64]);
            rig.run("release", (2, 70), arguments![blocks, bytes, sums]);
            assert_eq!(rig.read(sums, 140), Vec::from_iter((0..280).step_by(2)));
        }
    });
}

#[test]
fn malloc_fails_only_where_a_gpu_must() {
    for_each(|rig| {
        let block = rig.buffer(&[1, 1]);
        rig.run("allocate", (1, 1), arguments![block, 1u64 << 50]);
        assert_eq!(rig.read(block, 2), [0, 0]);
        expect_unsupported(
            rig,
            "allocate",
            arguments![block, 1u64 << 36],
            "device heap",
        );
    });
}

#[test]
fn what_is_not_provided_is_named_and_is_no_violation() {
    for_each(|rig| {
        expect_unsupported(rig, "call_host", &[], "host function");
        let out = rig.buffer(&[1]);
        expect_unsupported(rig, "use_default_queue", arguments![out], "from the device");
        assert_eq!(
            rig.run("wait_and_print", (1, 1), arguments![out, 3])
                .output
                .text,
            "3 waits\n3 saw 1\n"
        );
    });
}

fn expect_unsupported(rig: &mut Rig, kernel: &str, arguments: &[&[u8]], name: &str) {
    let outcome = rig.launch(kernel, (1, 1), arguments);
    assert!(
        matches!(&outcome.status, Status::Unsupported(u) if u.what.contains(name)),
        "{outcome:?}"
    );
    assert_eq!(outcome.violations, []);
}

#[test]
fn spans_leave_out_the_runtimes_own_memory() {
    for_each(|rig| {
        let flag = rig.buffer(&[0, 0, 0]) + 4;
        let span = flag..flag + 4;
        assert_eq!(
            rig.run("set_flag", (1, 1), arguments![flag, 1]).written,
            std::slice::from_ref(&span)
        );
        let mut outcome = rig.run("wait_and_print", (1, 1), arguments![flag, 1]);
        outcome
            .read
            .retain(|span| !rig.module.addresses().contains(&span.start));
        assert_eq!((outcome.read, outcome.written), (vec![span], vec![]));
    });
}
