//! The GPUs of the driver's topology, and what this process may do with them.

use rocprof_rs::sys::driver::Descriptor;
use serde::{Deserialize, Serialize};

use crate::record::device::KFD;
use crate::util::topology::{self, Node};

#[derive(Serialize, Deserialize)]
pub struct Gpu {
    pub node: u32,
    pub name: String,
    pub gfx: String,
    pub compute_units: u64,
    pub render_node: String,
    /// Why the render node cannot be opened.
    pub render_problem: Option<String>,
}

pub fn gpus() -> Vec<Gpu> {
    // An emulator may have its GPUs only while its device is open.
    let _device = Descriptor::open(KFD);
    topology::nodes().into_iter().filter(Node::is_gpu).filter_map(gpu_at).collect()
}

fn gpu_at(node: Node) -> Option<Gpu> {
    let render_node = format!("/dev/dri/renderD{}", node.properties.get("drm_render_minor")?);
    let opened = Descriptor::open(&render_node);
    Some(Gpu {
        node: node.number,
        gfx: node.gfx().unwrap_or_else(|| "unknown".into()),
        compute_units: node.ratio("simd_count", "simd_per_cu"),
        name: node.name,
        render_node,
        render_problem: opened.err().map(|error| error.to_string()),
    })
}
