//! The GPUs that the process sees.

use std::sync::PoisonError;

use super::Gpu;
use super::host_gpus::{HostGpus, PciAddress};
use super::movement::Device;
use super::rocr::{handles, info, pools, rocr};
use crate::format::events;
use crate::sys::lock;

const NAME: u32 = 0;
const DEVICE: u32 = 17;
const COMPUTE_UNITS: u32 = 0xA002;
const DRIVER_NODE: u32 = 0xA004;
const PCI_LOCATION: u32 = 0xA006;
const PRODUCT_NAME: u32 = 0xA009;
const WAVES_PER_UNIT: u32 = 0xA00A;
const SIMDS_PER_UNIT: u32 = 0xA00B;
const PCI_DOMAIN: u32 = 0xA00F;
const CPU_DEVICE: u32 = 0;
const GPU_DEVICE: u32 = 1;

#[derive(Clone)]
pub struct Agent {
    pub handle: u64,
    /// Its index among the GPUs.
    pub id: u32,
    /// The driver's number for it.
    pub node: u32,
    /// Its index among all GPUs of the host, seen or not.
    pub host_gpu: u32,
    pub gfx: String,
    pci: Option<PciAddress>,
}

impl Gpu {
    /// `None` for a CPU.
    pub fn agent(&self, matches: impl Fn(&Agent) -> bool) -> Option<Agent> {
        self.agents
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .find(|agent| matches(agent))
            .cloned()
    }

    /// The id of the GPU at an address. Old releases of HIP give every address function 0.
    pub fn agent_at(&self, address: PciAddress) -> Option<u32> {
        let agents = self.agents.read().unwrap_or_else(PoisonError::into_inner);
        let only = |mask: u32| {
            let masked = |pci: PciAddress| (pci.domain, pci.location & mask);
            let mut found = agents.iter().filter(|it| it.pci.map(masked) == Some(masked(address)));
            found.next().filter(|_| found.next().is_none()).map(|agent| agent.id)
        };
        only(!0).or_else(|| only(!7))
    }

    pub(super) fn device(&self, handle: u64) -> Option<Device> {
        let agents = self.agents.read().unwrap_or_else(PoisonError::into_inner);
        let found = agents.iter().find(|agent| agent.handle == handle)?;
        Some(Device { agent: found.id, host_gpu: found.host_gpu })
    }

    pub(super) fn agent_id(&self, handle: u64) -> Option<u32> {
        self.device(handle).map(|device| device.agent)
    }

    pub(super) fn is_cpu(&self, handle: u64) -> bool {
        lock(&self.cpus).contains(&handle)
    }

    pub(super) fn agent_handle(&self, id: u32) -> Option<u64> {
        let agents = self.agents.read().unwrap_or_else(PoisonError::into_inner);
        agents.get(id as usize).map(|agent| agent.handle)
    }

    #[expect(unsafe_code)]
    pub(super) fn discover_agents(&self) {
        // SAFETY: the visitor matches its argument.
        let handles = handles(|visit, list| unsafe { (rocr().hsa_iterate_agents)(visit, list) });
        let of_kind = |kind| {
            handles.iter().copied().filter(move |&handle| number(handle, DEVICE) == Some(kind))
        };
        let (host_gpus, cpus) = (HostGpus::read(), of_kind(CPU_DEVICE).collect::<Vec<_>>());
        let describe = |(id, handle)| {
            let (node, gfx) = (number(handle, DRIVER_NODE).unwrap_or(0), text(handle, NAME));
            let (name, pci) = (text(handle, PRODUCT_NAME), pci_address(handle));
            // The runtime's nodes are the CPUs, and then the GPUs that the process may open.
            let host_gpu = pci
                .and_then(|address| host_gpus.index(address))
                .unwrap_or(node.saturating_sub(cpus.len() as u32));
            self.process.fact(&events::Agent {
                agent_id: id,
                node,
                name: name.as_bytes(),
                gfx: gfx.as_bytes(),
                host_gpu,
                gpu_id: host_gpus.driver_id(host_gpu),
                compute_units: number(handle, COMPUTE_UNITS).unwrap_or(0),
                simds_per_unit: number(handle, SIMDS_PER_UNIT).unwrap_or(0),
                waves_per_unit: number(handle, WAVES_PER_UNIT).unwrap_or(0),
                lds_per_unit: lds_bytes(handle).unwrap_or(0) as u32,
            });
            Agent { handle, id, node, host_gpu, gfx, pci }
        };
        *self.agents.write().unwrap_or_else(PoisonError::into_inner) =
            (0..).zip(of_kind(GPU_DEVICE)).map(describe).collect();
        *lock(&self.cpus) = cpus;
    }
}

fn pci_address(agent: u64) -> Option<PciAddress> {
    Some(PciAddress { domain: number(agent, PCI_DOMAIN)?, location: number(agent, PCI_LOCATION)? })
}

#[expect(unsafe_code)]
fn lds_bytes(agent: u64) -> Option<u64> {
    const SEGMENT: u32 = 0;
    const SIZE: u32 = 2;
    const GROUP_SEGMENT: u64 = 3;
    // SAFETY: the pools are the runtime's, and neither attribute is wider than 64 bits.
    let ask = |pool, attribute| unsafe {
        info(0u64, |value| (rocr().hsa_amd_memory_pool_get_info)(pool, attribute, value))
    };
    ask(pools(agent).into_iter().find(|&pool| ask(pool, SEGMENT) == Some(GROUP_SEGMENT))?, SIZE)
}

#[expect(unsafe_code)]
fn number(agent: u64, attribute: u32) -> Option<u32> {
    // SAFETY: callers name attributes of 32 bits.
    unsafe { info(0, |value| (rocr().hsa_agent_get_info)(agent, attribute, value)) }
}

#[expect(unsafe_code)]
fn text(agent: u64, attribute: u32) -> String {
    // SAFETY: callers name attributes of 64 characters.
    let bytes =
        unsafe { info([0u8; 256], |value| (rocr().hsa_agent_get_info)(agent, attribute, value)) };
    String::from_utf8_lossy(
        bytes.unwrap_or([0; 256]).split(|&byte| byte == 0).next().unwrap_or_default(),
    )
    .into()
}
