//! The calls that make, change and destroy graphs.

use std::sync::atomic::Ordering::Relaxed;

use super::executables::Executable;
use super::makers::Maker;
use super::shape::{HAS_LATE_EDGES, Shape, Work};
use super::types::{
    AnyParameters, CopyParameters, DriverCopyParameters, Graph, KernelParameters, MemsetParameters,
    Node, Parameters, Passed,
};
use super::{ask, shape_of, with_graphs};
use crate::capture::Thread;
use crate::settings::Domains;
use crate::sources::observer::observers;
use crate::sources::{context, stacks};

observers! { OBSERVERS if |settings| settings.domains.intersects(Domains::GPU);
    fn hipGraphCreate(graph: Passed<Graph>, flags: u32), thread, next {
        on_success(thread, next(), || forget(graph.get()))
    }

    fn hipStreamBeginCapture(stream: u64, mode: i32), thread, next {
        on_success(thread, next(), || begin_capture(stream))
    }

    fn hipStreamBeginCapture_spt(stream: u64, mode: i32), thread, next {
        on_success(thread, next(), || begin_capture(context::per_thread(stream)))
    }

    fn hipGraphClone(clone: Passed<Graph>, graph: Graph), thread, next {
        on_success(thread, next(), || {
            forget(clone.get());
            inherit(clone.get(), graph, Some(clone.get()));
        })
    }

    /// Before the call, since afterwards another thread may have the handle.
    fn hipGraphDestroy(graph: Graph), _thread, next {
        forget(graph);
        next()
    }

    fn hipGraphDestroyNode(node: Node), _thread, next {
        with_graphs(|graphs| graphs.makers.forget_node(node));
        next()
    }

    fn hipGraphAddDependencies(graph: Graph, from: usize, to: usize, count: usize), _thread, next {
        HAS_LATE_EDGES.store(true, Relaxed);
        next()
    }

    fn hipGraphAddKernelNode(node: Passed<Node>, graph: Graph, after: usize, count: usize, parameters: usize), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Other))
    }

    fn hipGraphAddMemsetNode(node: Passed<Node>, graph: Graph, after: usize, count: usize, parameters: usize), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Other))
    }

    fn hipDrvGraphAddMemsetNode(node: Passed<Node>, graph: Graph, after: usize, count: usize, parameters: usize, context: usize), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Other))
    }

    fn hipGraphAddMemcpyNode(node: Passed<Node>, graph: Graph, after: usize, count: usize, parameters: Passed<CopyParameters>), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Copy(parameters.get().bytes())))
    }

    fn hipGraphAddMemcpyNode1D(node: Passed<Node>, graph: Graph, after: usize, count: usize, to: usize, from: usize, bytes: u64, kind: i32), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Copy(bytes)))
    }

    fn hipGraphAddMemcpyNodeFromSymbol(node: Passed<Node>, graph: Graph, after: usize, count: usize, to: usize, from: usize, bytes: u64, offset: u64, kind: i32), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Copy(bytes)))
    }

    fn hipGraphAddMemcpyNodeToSymbol(node: Passed<Node>, graph: Graph, after: usize, count: usize, to: usize, from: usize, bytes: u64, offset: u64, kind: i32), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Copy(bytes)))
    }

    fn hipDrvGraphAddMemcpyNode(node: Passed<Node>, graph: Graph, after: usize, count: usize, parameters: Passed<DriverCopyParameters>, context: usize), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Copy(parameters.get().bytes())))
    }

    fn hipGraphAddChildGraphNode(node: Passed<Node>, graph: Graph, after: usize, count: usize, child: Graph), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), Parameters::Child(child)))
    }

    fn hipGraphAddNode(node: Passed<Node>, graph: Graph, after: usize, count: usize, any: Passed<AnyParameters>), thread, next {
        on_success(thread, next(), || add(thread, graph, node.get(), any.parameters()))
    }

    fn hipGraphMemcpyNodeSetParams(node: Node, parameters: Passed<CopyParameters>), thread, next {
        on_success(thread, next(), || change(node, Parameters::Copy(parameters.get().bytes())))
    }

    fn hipGraphMemcpyNodeSetParams1D(node: Node, to: usize, from: usize, bytes: u64, kind: i32), thread, next {
        on_success(thread, next(), || change(node, Parameters::Copy(bytes)))
    }

    fn hipGraphMemcpyNodeSetParamsFromSymbol(node: Node, to: usize, from: usize, bytes: u64, offset: u64, kind: i32), thread, next {
        on_success(thread, next(), || change(node, Parameters::Copy(bytes)))
    }

    fn hipGraphMemcpyNodeSetParamsToSymbol(node: Node, to: usize, from: usize, bytes: u64, offset: u64, kind: i32), thread, next {
        on_success(thread, next(), || change(node, Parameters::Copy(bytes)))
    }

    fn hipDrvGraphMemcpyNodeSetParams(node: Node, parameters: Passed<DriverCopyParameters>), thread, next {
        on_success(thread, next(), || change(node, Parameters::Copy(parameters.get().bytes())))
    }

    fn hipGraphNodeSetParams(node: Node, any: Passed<AnyParameters>), thread, next {
        on_success(thread, next(), || change(node, any.parameters()))
    }

    fn hipGraphInstantiate(executable: Passed<u64>, graph: Graph, failed: usize, log: usize, size: usize), thread, next {
        on_success(thread, next(), || instantiate(executable.get(), graph))
    }

    fn hipGraphInstantiateWithFlags(executable: Passed<u64>, graph: Graph, flags: u64), thread, next {
        on_success(thread, next(), || instantiate(executable.get(), graph))
    }

    fn hipGraphInstantiateWithParams(executable: Passed<u64>, graph: Graph, parameters: usize), thread, next {
        on_success(thread, next(), || instantiate(executable.get(), graph))
    }

    fn hipGraphExecDestroy(executable: u64), thread, next {
        with_graphs(|graphs| graphs.executables.remove(thread, executable));
        next()
    }

    /// HIP changes the nodes one by one, and does not undo that if it fails.
    fn hipGraphExecUpdate(executable: u64, graph: Graph, failed: usize, result: usize), thread, next {
        let status = next();
        if thread.is_current() {
            let new = (status == 0).then(|| shape_of(graph)).flatten();
            with_executable(executable, |executable| executable.update(new));
        }
        status
    }

    fn hipGraphExecKernelNodeSetParams(executable: u64, node: Node, parameters: Passed<KernelParameters>), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Kernel(parameters.get())))
    }

    fn hipGraphExecMemsetNodeSetParams(executable: u64, node: Node, parameters: Passed<MemsetParameters>), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Fill(parameters.get().bytes())))
    }

    /// Its structure differs between releases, so the size is not known.
    fn hipDrvGraphExecMemsetNodeSetParams(executable: u64, node: Node, parameters: usize, context: usize), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Fill(0)))
    }

    fn hipGraphExecMemcpyNodeSetParams(executable: u64, node: Node, parameters: Passed<CopyParameters>), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Copy(parameters.get().bytes())))
    }

    fn hipGraphExecMemcpyNodeSetParams1D(executable: u64, node: Node, to: usize, from: usize, bytes: u64, kind: i32), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Copy(bytes)))
    }

    fn hipGraphExecMemcpyNodeSetParamsFromSymbol(executable: u64, node: Node, to: usize, from: usize, bytes: u64, offset: u64, kind: i32), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Copy(bytes)))
    }

    fn hipGraphExecMemcpyNodeSetParamsToSymbol(executable: u64, node: Node, to: usize, from: usize, bytes: u64, offset: u64, kind: i32), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Copy(bytes)))
    }

    fn hipDrvGraphExecMemcpyNodeSetParams(executable: u64, node: Node, parameters: Passed<DriverCopyParameters>, context: usize), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Copy(parameters.get().bytes())))
    }

    fn hipGraphExecChildGraphNodeSetParams(executable: u64, node: Node, child: Graph), thread, next {
        on_success(thread, next(), || set(executable, node, Parameters::Child(child)))
    }

    fn hipGraphExecNodeSetParams(executable: u64, node: Node, any: Passed<AnyParameters>), thread, next {
        on_success(thread, next(), || set(executable, node, any.parameters()))
    }

    fn hipGraphNodeSetEnabled(executable: u64, node: Node, enabled: u32), thread, next {
        on_success(thread, next(), || with_executable(executable, |it| it.enable(node, enabled != 0)))
    }
}

fn on_success(thread: &Thread, status: i32, note: impl FnOnce()) -> i32 {
    if status == 0 && thread.is_current() {
        note();
    }
    status
}

fn forget(graph: Graph) {
    with_graphs(|graphs| graphs.makers.forget_graph(graph));
}

fn begin_capture(stream: u64) {
    if let Some((graph, _)) = ask(|hip| hip.capture_of(stream)) {
        forget(graph);
    }
}

fn add(thread: &Thread, graph: Graph, node: Node, parameters: Parameters) {
    let bytes = if let Parameters::Copy(bytes) = parameters { bytes } else { 0 };
    let maker = Maker { stacks: stacks::capture(thread), bytes, ..Maker::default() };
    with_graphs(|graphs| graphs.makers.add(graph, node, maker));
    if let Parameters::Child(child) = parameters {
        inherit(graph, child, ask(|hip| hip.child(node)));
    }
}

/// HIP has made a `copy` of the `original`, which `owner` is or holds.
fn inherit(owner: Graph, original: Graph, copy: Option<Graph>) {
    let Some((old, new)) = shape_of(original).zip(ask(|hip| Shape::of(hip, copy?))) else { return };
    if old.is_joined_like(0..old.nodes.len(), &new) {
        with_graphs(|graphs| {
            for (old, new) in old.nodes.iter().zip(&new.nodes) {
                graphs.makers.add(owner, new.handle, old.maker());
            }
        });
    }
}

/// Of a node that is not instantiated, HIP will tell us all else.
fn change(node: Node, parameters: Parameters) {
    if let Parameters::Copy(bytes) = parameters {
        with_graphs(|graphs| graphs.makers.resize(node, bytes));
    }
}

fn instantiate(executable: u64, graph: Graph) {
    let shape = shape_of(graph);
    with_graphs(|graphs| graphs.executables.add(executable, shape));
}

fn with_executable(handle: u64, change: impl FnOnce(&mut Executable)) {
    with_graphs(|graphs| graphs.executables.get(handle).map(change));
}

fn set(executable: u64, node: Node, parameters: Parameters) {
    let work = match parameters {
        Parameters::Kernel(kernel) => {
            ask(|hip| Some(Work::kernel(hip.symbol(kernel.function)?.into(), kernel)))
        }
        Parameters::Copy(bytes) => Some(Work::Copy(bytes)),
        Parameters::Fill(bytes) => Some(Work::Fill(bytes)),
        Parameters::Child(child) => {
            let new = shape_of(child);
            return with_executable(executable, |executable| executable.update_child(node, new));
        }
        Parameters::Other => return,
    };
    with_executable(executable, |executable| executable.set_work(node, work));
}
