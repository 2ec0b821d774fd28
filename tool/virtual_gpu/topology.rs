//! What the machine looks like: node 0 is the CPU, and each further node is an MI210 (gfx90a).

pub const MAX_GPUS: u32 = 4;
pub const FIRST_RENDER_MINOR: u32 = 128;
pub const DEVICE_ID: u32 = 0x740f;
pub const COMPUTE_UNITS: u32 = 104;
pub const VRAM_BYTES: u64 = 16 << 30;
const FIRST_GPU_ID: u32 = 0x5a00;

/// KFD's name for the GPU with this index.
pub fn gpu_id(gpu: u32) -> u32 {
    FIRST_GPU_ID + gpu
}

pub fn gpu_index(gpu_id: u32, gpus: u32) -> Option<u32> {
    gpu_id.checked_sub(FIRST_GPU_ID).filter(|&gpu| gpu < gpus)
}

/// A path and its content.
pub type TreeFile = (String, String);

/// The files of sysfs that the runtimes read.
pub fn files(gpus: u32, cpus: u64, ram_bytes: u64) -> Vec<TreeFile> {
    let mut files = vec![
        file("amdgpu/initstate", "live\n"),
        file("kfd/topology/generation_id", "1\n"),
        file("kfd/topology/system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0\n"),
    ];
    for node in 0..=gpus {
        let own =
            if node == 0 { cpu_node(gpus, cpus, ram_bytes) } else { gpu_node(node - 1, gpus) };
        for (name, content) in own.into_iter().chain(links(node, gpus)) {
            files.push((format!("kfd/topology/nodes/{node}/{name}"), content));
        }
    }
    files
}

fn file(name: impl Into<String>, content: impl Into<String>) -> TreeFile {
    (name.into(), content.into())
}

fn cpu_node(gpus: u32, cpus: u64, ram_bytes: u64) -> Vec<TreeFile> {
    let properties = format!(
        "cpu_cores_count {cpus}\nsimd_count 0\nmem_banks_count 1\ncaches_count 0\n\
         io_links_count {gpus}\ncpu_core_id_base 0\nsimd_id_base 0\nvendor_id 0\ndevice_id 0\n\
         location_id 0\ndomain 0\ndrm_render_minor 0\nhive_id 0\ngfx_target_version 0\n\
         max_waves_per_simd 0\nlds_size_in_kb 0\ngds_size_in_kb 0\nnum_gws 0\nwave_front_size 0\n\
         array_count 0\nsimd_arrays_per_engine 0\ncu_per_simd_array 0\nsimd_per_cu 0\n\
         max_slots_scratch_cu 0\nnum_sdma_engines 0\nnum_sdma_xgmi_engines 0\n\
         num_sdma_queues_per_engine 0\nnum_cp_queues 0\nmax_engine_clk_ccompute 3000\n"
    );
    vec![
        file("gpu_id", "0\n"),
        file("name", "\n"),
        file("properties", properties),
        memory_bank(0, ram_bytes, 64),
    ]
}

fn gpu_node(gpu: u32, gpus: u32) -> Vec<TreeFile> {
    // SVM, 64-bit doorbells (type 2 in bits 12 and 13) and four watch points.
    const CAPABILITY: u32 = 1 << 27 | 2 << 12 | 2 << 8 | 0x80;
    // The host can reach all of the VRAM.
    const LARGE_BAR_HEAP: u32 = 1;
    let first_simd = 0x8000_1000 + gpu * 0x1000;
    let properties = format!(
        "cpu_cores_count 0\nsimd_count {simds}\nmem_banks_count 1\ncaches_count 2\n\
         io_links_count {gpus}\ncpu_core_id_base 0\nsimd_id_base {first_simd}\n\
         max_waves_per_simd 8\nlds_size_in_kb 64\ngds_size_in_kb 0\nnum_gws 64\n\
         wave_front_size 64\narray_count 8\nsimd_arrays_per_engine 1\ncu_per_simd_array 13\n\
         simd_per_cu 4\nmax_slots_scratch_cu 32\ngfx_target_version 90010\nvendor_id 4098\n\
         device_id {DEVICE_ID}\nlocation_id {location}\ndomain 0\ndrm_render_minor {minor}\n\
         hive_id {hive}\nnum_sdma_engines 2\nnum_sdma_xgmi_engines 3\n\
         num_sdma_queues_per_engine 8\nnum_cp_queues 24\nmax_engine_clk_fcompute 1700\n\
         local_mem_size 0\nfw_version 78\ncapability {CAPABILITY}\ndebug_prop 0\n\
         sdma_fw_version 8\nunique_id {unique}\nnum_xcc 1\nmax_engine_clk_ccompute 3000\n",
        simds = COMPUTE_UNITS * 4,
        location = (0x10 + gpu) << 8,
        minor = FIRST_RENDER_MINOR + gpu,
        hive = if gpus > 1 { 0x7700 } else { 0 },
        unique = 0x766b_6664_0000_0000 + u64::from(gpu),
    );
    let cache = |level: u32, kib: u32| {
        let properties = format!(
            "processor_id_low {first_simd}\nlevel {level}\nsize {kib}\ncache_line_size 64\n\
             cache_lines_per_tag 1\nassociation 16\nlatency 0\ntype 9\nsibling_map 1\n"
        );
        file(format!("caches/{}/properties", level - 1), properties)
    };
    vec![
        file("gpu_id", format!("{}\n", gpu_id(gpu))),
        file("name", "aldebaran\n"),
        file("properties", properties),
        memory_bank(LARGE_BAR_HEAP, VRAM_BYTES, 4096),
        cache(1, 16),
        cache(2, 8192),
    ]
}

fn memory_bank(heap: u32, bytes: u64, width: u32) -> TreeFile {
    file(
        "mem_banks/0/properties",
        format!(
            "heap_type {heap}\nsize_in_bytes {bytes}\nflags 0\nwidth {width}\nmem_clk_max 1600\n"
        ),
    )
}

/// PCIe links the CPU to every GPU, and XGMI links the GPUs.
fn links(from: u32, gpus: u32) -> impl Iterator<Item = TreeFile> {
    const PCIE: (u32, u32, u32) = (2, 20, 32_000);
    const XGMI: (u32, u32, u32) = (11, 15, 50_000);
    (0..=gpus).filter(move |&to| to != from).enumerate().map(move |(index, to)| {
        let (kind, weight, bandwidth) = if from == 0 || to == 0 { PCIE } else { XGMI };
        let properties = format!(
            "type {kind}\nversion_major 0\nversion_minor 0\nnode_from {from}\nnode_to {to}\n\
             weight {weight}\nmin_latency 0\nmax_latency 0\nmin_bandwidth 0\n\
             max_bandwidth {bandwidth}\nrecommended_transfer_size 0\n\
             recommended_sdma_engine_id_mask 0\nflags 1\n"
        );
        file(format!("io_links/{index}/properties"), properties)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_announces_as_many_parts_as_it_has() {
        for gpus in 1..=MAX_GPUS {
            let files = files(gpus, 2, 1 << 30);
            for node in 0..=gpus {
                let folder = format!("kfd/topology/nodes/{node}/");
                let under = |name: &str| {
                    let prefix = format!("{folder}{name}");
                    files.iter().filter(move |(path, _)| path.starts_with(&prefix))
                };
                let (_, properties) = under("properties").next().unwrap();
                for part in ["mem_banks", "caches", "io_links"] {
                    let line = format!("\n{part}_count {}\n", under(part).count());
                    assert!(properties.contains(&line), "{folder} lacks {line}");
                }
            }
        }
    }

    #[test]
    fn only_the_ids_of_present_gpus_have_an_index() {
        let indices = [0, gpu_id(1), gpu_id(2)].map(|id| gpu_index(id, 2));
        assert_eq!(indices, [None, Some(1), None]);
    }
}
