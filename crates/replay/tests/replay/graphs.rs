//! Stream capture, and graphs built and changed node by node.

use wavetrap_finding::Kind;
use wavetrap_hrr::{Call, Snapshot};
use wavetrap_replay::{Doubt, GapKind};

use crate::recording::*;

pub const GRAPH: u64 = 0x300;
const OTHER: u64 = 0x301;
pub const EXEC: u64 = 0x400;
const EVENT: u64 = 0x200;
/// Nodes.
pub const N: [u64; 4] = [0x500, 0x501, 0x502, 0x503];

impl Recording {
    /// Captures what `work` records as `GRAPH`, and instantiates it as `EXEC`.
    pub fn capture(&mut self, work: impl FnOnce(&mut Self)) {
        [self.stream] = self.independent_streams();
        let stream = ("stream", self.stream);
        self.call("hipStreamBeginCapture", &[stream]);
        work(self);
        self.call("hipStreamEndCapture", &[stream, ("pGraph", GRAPH)]);
        self.stream = 0;
        self.instantiate(GRAPH);
    }

    pub fn create_graph(&mut self, graph: u64) {
        self.call("hipGraphCreate", &[("pGraph", graph)]);
    }

    pub fn instantiate(&mut self, graph: u64) {
        self.call(
            "hipGraphInstantiate",
            &[("pGraphExec", EXEC), ("graph", graph)],
        );
    }

    pub fn launch_graph(&mut self) -> u64 {
        self.call(
            "hipGraphLaunch",
            &[("graphExec", EXEC), ("stream", self.stream)],
        )
    }

    /// Adds the parameters of a kernel of one work-item to a call, and writes it.
    fn with_kernel(&mut self, call: Call, name: &str, arguments: &[u64]) {
        let shape: [u32; 11] = [1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1];
        let kernel = kernel(name, 1, arguments).kernel;
        self.write(call.pointee("pNodeParams", bytes(&shape)).kernel(&kernel));
    }

    pub fn add_edge(&mut self, from: u64, to: u64) {
        let call = Call::new("hipGraphAddDependencies")
            .set("graph", GRAPH)
            .set("numDependencies", 1);
        self.write(
            call.pointee("from", bytes(&[from]))
                .pointee("to", bytes(&[to])),
        );
    }
}

pub fn node<'a>(name: &'a str, graph: u64, handle: u64, after: &'a [u64]) -> Call<'a> {
    let call = Call::new(name)
        .set("graph", graph)
        .set("pGraphNode", handle);
    call.set("numDependencies", after.len() as u64)
        .pointee("pDependencies", bytes(after))
}

/// `GRAPH` adds 1 to the 1 at `A` in node 0, and then multiplies it by 10 in node 1.
fn add_then_multiply() -> Recording {
    let mut r = Recording::new();
    r.buffer(A, &[1]);
    r.create_graph(GRAPH);
    r.with_kernel(
        node("hipGraphAddKernelNode", GRAPH, N[1], &[]),
        "times",
        &[A, 10],
    );
    r.with_kernel(
        node("hipGraphAddKernelNode", GRAPH, N[0], &[]),
        "add",
        &[A, 1],
    );
    r.add_edge(N[0], N[1]);
    r
}

#[track_caller]
fn launches_to(mut r: Recording, result: i32) {
    r.launch_graph();
    r.expect(A, &[result]);
    r.replay().is_clean(1);
}

fn in_executable(name: &str, node: u64) -> Call<'_> {
    Call::new(name).set("hGraphExec", EXEC).set("node", node)
}

#[test]
fn a_stream_that_joins_a_capture_is_captured_until_it_ends() {
    let mut r = Recording::new();
    r.buffer(A, &[1]);
    let side = 0x180;
    r.capture(|r| {
        let origin = r.stream;
        r.launch("add", 1, &[A, 1]);
        r.call("hipEventRecord", &[("event", EVENT), ("stream", origin)]);
        r.call("hipStreamWaitEvent", &[("stream", side), ("event", EVENT)]);
        r.stream = side;
        r.launch("times", 1, &[A, 10]);
        r.call("hipEventRecord", &[("event", EVENT), ("stream", side)]);
        r.call(
            "hipStreamWaitEvent",
            &[("stream", origin), ("event", EVENT)],
        );
    });
    r.stream = side;
    r.launch("add", 1, &[A, 2]);
    r.launch_graph();
    launches_to(r, 410);
}

#[test]
fn a_violation_in_a_graph_is_that_of_the_graph_launch() {
    let mut r = Recording::new();
    r.malloc(A, 4);
    r.capture(|r| _ = r.launch("iota", 1, &[A, 0]));
    r.launch_graph();
    r.free(A);
    let launch = r.launch_graph();
    let report = r.replay();
    report.accuses(Kind::UseAfterFree, launch);
    assert_eq!(
        (report.violations[0].call.api, report.launches_run),
        ("hipGraphLaunch", 2)
    );
}

#[test]
fn captured_allocations_are_made_at_each_launch() {
    let mut r = Recording::new();
    r.buffer(A, &[0]);
    r.capture(|r| {
        r.call(
            "hipMallocAsync",
            &[("dev_ptr", B), ("size", 4), ("stream", r.stream)],
        );
        r.launch("iota", 1, &[B, 6]);
        r.copy(A, B, 4, WITHIN);
        r.call("hipFreeAsync", &[("dev_ptr", B), ("stream", r.stream)]);
    });
    r.launch_graph();
    launches_to(r, 6);
}

#[test]
fn a_captured_upload_is_stale_unless_the_launch_has_a_snapshot() {
    let record = |has_snapshot: bool| {
        let mut r = Recording::new();
        r.malloc(A, 4);
        r.pin(B, 4);
        r.capture(|r| _ = r.copy_with_data([A, B], TO_DEVICE, &[1]));
        let blob = Some(r.blob(&[2]));
        let snapshots = [Snapshot {
            base: B,
            offset: 0,
            length: 4,
            blob,
            direction: 0,
        }];
        r.write(
            Call::new("hipGraphLaunch")
                .set("graphExec", EXEC)
                .snapshots(&snapshots[..has_snapshot.into()]),
        );
        r.expect(A, &[2]);
        r.replay()
    };
    record(true).is_clean(1);
    record(false).only_suspects(Doubt::UnknownMemory, "hipGraphLaunch");
}

#[test]
fn a_capture_that_failed_does_not_swallow_later_work() {
    let mut r = Recording::new();
    r.buffer(A, &[1]);
    [r.stream] = r.independent_streams();
    r.call("hipStreamBeginCapture", &[("stream", r.stream)]);
    r.launch("add", 1, &[A, 5]);
    r.call("hipStreamSynchronize", &[("stream", r.stream)]);
    r.launch("add", 1, &[A, 1]);
    r.expect(A, &[2]);
    let report = r.replay();
    report.lacks(GapKind::MissingEvents, "capture");
    assert_eq!(report.comparisons.exact, 1);
}

#[test]
fn edges_order_nodes_and_an_instance_ignores_later_changes() {
    let mut r = add_then_multiply();
    r.instantiate(GRAPH);
    r.with_kernel(
        Call::new("hipGraphKernelNodeSetParams").set("node", N[0]),
        "add",
        &[A, 5],
    );
    r.launch_graph();
    r.instantiate(GRAPH);
    launches_to(r, 250);
}

#[test]
fn an_instance_can_be_changed_node_by_node() {
    let mut r = add_then_multiply();
    r.instantiate(GRAPH);
    r.with_kernel(
        in_executable("hipGraphExecKernelNodeSetParams", N[1]),
        "times",
        &[A, 3],
    );
    r.launch_graph();
    r.call(
        "hipGraphNodeSetEnabled",
        &[("hGraphExec", EXEC), ("hNode", N[0]), ("isEnabled", 0)],
    );
    launches_to(r, 18);
}

#[test]
fn a_clone_changes_alone_and_can_update_an_instance() {
    let mut r = add_then_multiply();
    r.call(
        "hipGraphClone",
        &[("pGraphClone", OTHER), ("originalGraph", GRAPH)],
    );
    r.call(
        "hipGraphNodeFindInClone",
        &[
            ("pNode", N[2]),
            ("originalNode", N[1]),
            ("clonedGraph", OTHER),
        ],
    );
    r.with_kernel(
        Call::new("hipGraphKernelNodeSetParams").set("node", N[2]),
        "times",
        &[A, 2],
    );
    r.instantiate(GRAPH);
    r.launch_graph();
    r.call(
        "hipGraphExecUpdate",
        &[("hGraphExec", EXEC), ("hGraph", OTHER)],
    );
    launches_to(r, 42);
}

#[test]
fn a_child_is_a_copy_that_its_own_handle_can_change() {
    let mut r = add_then_multiply();
    r.create_graph(OTHER);
    r.write(node("hipGraphAddChildGraphNode", OTHER, N[2], &[]).set("childGraph", GRAPH));
    r.call("hipGraphDestroyNode", &[("node", N[1])]);
    r.write(node("hipGraphAddChildGraphNode", OTHER, N[3], &[N[2]]).set("childGraph", GRAPH));
    r.call(
        "hipGraphChildGraphNodeGetGraph",
        &[("node", N[3]), ("pGraph", 0x302)],
    );
    r.with_kernel(
        node("hipGraphAddKernelNode", 0x302, 0x504, &[]),
        "add",
        &[A, 100],
    );
    r.instantiate(OTHER);
    launches_to(r, 121);
}

#[test]
fn memory_nodes_allocate_fill_copy_and_free() {
    let mut r = Recording::new();
    r.buffer(A, &[0]);
    r.create_graph(GRAPH);
    let mut allocation = [0; 15];
    allocation[13..].copy_from_slice(&[8, B]);
    r.write(
        node("hipGraphAddMemAllocNode", GRAPH, N[0], &[])
            .pointee("pNodeParams", bytes(&allocation)),
    );
    r.write(
        node("hipGraphAddMemsetNode", GRAPH, N[1], &N[..1])
            .pointee("pMemsetParams", bytes(&[B, 4, 1, 0, 5, 2])),
    );
    let copy = node("hipGraphAddMemcpyNode1D", GRAPH, N[2], &N[1..2]);
    r.write(
        copy.set("dst", A)
            .set("src", B + 4)
            .set("count", 4)
            .set("kind", WITHIN),
    );
    r.write(node("hipGraphAddMemFreeNode", GRAPH, N[3], &N[2..3]).set("dev_ptr", B));
    r.instantiate(GRAPH);
    r.launch_graph();
    r.expect(A, &[5]);
    r.write(
        in_executable("hipGraphExecMemsetNodeSetParams", N[1])
            .pointee("pNodeParams", bytes(&[B, 2, 1, 0, 1, 4])),
    );
    r.launch_graph();
    r.expect(A, &[0x1_0001]);
    r.replay().is_clean(2);
}

#[test]
fn a_blocked_branch_does_not_hold_back_its_sibling() {
    let mut r = Recording::new();
    r.buffer(A, &[0]);
    r.buffer(B, &[0]);
    r.create_graph(GRAPH);
    r.with_kernel(
        node("hipGraphAddKernelNode", GRAPH, N[0], &[]),
        "await",
        &[B, A],
    );
    r.with_kernel(
        node("hipGraphAddKernelNode", GRAPH, N[1], &N[..1]),
        "times",
        &[A, 2],
    );
    r.with_kernel(
        node("hipGraphAddKernelNode", GRAPH, N[2], &[]),
        "iota",
        &[B, 4],
    );
    r.instantiate(GRAPH);
    launches_to(r, 8);
}

#[test]
fn an_event_node_waits_for_a_stream_outside_the_graph() {
    let mut r = Recording::new();
    r.buffer(A, &[0]);
    r.buffer(B, &[0]);
    r.create_graph(GRAPH);
    r.write(node("hipGraphAddEventWaitNode", GRAPH, N[0], &[]).set("event", EVENT));
    r.with_kernel(
        node("hipGraphAddKernelNode", GRAPH, N[1], &N[..1]),
        "times",
        &[A, 2],
    );
    r.instantiate(GRAPH);
    let [first, second] = r.independent_streams();
    r.stream = first;
    r.launch("await", 1, &[B, A]);
    r.call("hipEventRecord", &[("event", EVENT), ("stream", first)]);
    r.stream = second;
    r.launch_graph();
    r.stream = 0;
    r.fill(B, 3, 1);
    r.expect(A, &[6]);
    r.replay().is_clean(1);
}

#[test]
fn a_change_through_an_unrecorded_handle_skips_the_graph() {
    let mut r = Recording::new();
    r.buffer(A, &[1]);
    r.capture(|r| _ = r.launch("add", 1, &[A, 1]));
    r.with_kernel(
        in_executable("hipGraphExecKernelNodeSetParams", N[0]),
        "add",
        &[A, 5],
    );
    r.launch_graph();
    r.expect(A, &[6]);
    r.replay().lacks(GapKind::UnknownObject, "graph node 0x500");
}

#[test]
fn version_3_kernel_nodes_are_skipped_work_once_launched() {
    for launches in [0, 1] {
        let mut r = Recording::of_version(3);
        r.create_graph(GRAPH);
        r.call(
            "hipGraphAddKernelNode",
            &[("graph", GRAPH), ("pGraphNode", N[0])],
        );
        r.instantiate(GRAPH);
        (0..launches).for_each(|_| _ = r.launch_graph());
        let gaps: Vec<_> = r.replay().gaps.iter().map(|gap| gap.kind).collect();
        assert_eq!(gaps, [GapKind::SkippedWork][..launches]);
    }
}
