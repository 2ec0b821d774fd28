//! What the SDK says of one CPU or GPU.

use serde_json::{Map, Value, json};

use crate::util::topology::Node;

/// Its numbers, as the columns of rocprofv3's `agent_info.csv`. In lower case they are the SDK's names.
pub const PROPERTIES: &str = "Cpu_Cores_Count Simd_Count Cpu_Core_Id_Base Simd_Id_Base \
    Max_Waves_Per_Simd Lds_Size_In_Kb Gds_Size_In_Kb Num_Gws Wave_Front_Size Num_Xcc Cu_Count \
    Array_Count Num_Shader_Banks Simd_Arrays_Per_Engine Cu_Per_Simd_Array Simd_Per_Cu \
    Max_Slots_Scratch_Cu Gfx_Target_Version Vendor_Id Device_Id Location_Id Domain Drm_Render_Minor \
    Num_Sdma_Engines Num_Sdma_Xgmi_Engines Num_Sdma_Queues_Per_Engine Num_Cp_Queues \
    Max_Engine_Clk_Ccompute Max_Engine_Clk_Fcompute Sdma_Fw_Version Fw_Version Capability \
    Cu_Per_Engine Max_Waves_Per_Cu Family_Id Workgroup_Max_Size Grid_Max_Size Local_Mem_Size Hive_Id \
    Gpu_Id Workgroup_Max_Dim_X Workgroup_Max_Dim_Y Workgroup_Max_Dim_Z Grid_Max_Dim_X Grid_Max_Dim_Y \
    Grid_Max_Dim_Z";

/// In the SDK, `size` is that of a C structure. Readers only test that it is not 0.
pub const SIZE: u32 = 1;

/// The numbers that JSON has as their bit fields, from the lowest. A field without a width has one bit.
const BIT_FIELDS: [(&str, &str); 3] = [
    ("sdma_fw_version", "uCodeSDMA:10 uCodeRes:10"),
    ("fw_version", "uCode:10 Major:6 Minor:8 Stepping:8"),
    (
        "capability",
        "HotPluggable HSAMMUPresent SharedWithGraphics QueueSizePowerOfTwo QueueSize32bit \
         QueueIdleEvent VALimit WatchPointsSupported WatchPointsTotalBits:4 DoorbellType:2 \
         AQLQueueDoubleMap DebugTrapSupported WaveLaunchTrapOverrideSupported WaveLaunchModeSupported \
         PreciseMemoryOperationsSupported DEPRECATED_SRAM_EDCSupport Mem_EDCSupport RASEventNotify \
         ASICRevision:4 SRAM_EDCSupport SVMAPISupported CoherentHostAccess DebugSupportedFirmware",
    ),
];

/// The three ways in which the SDK numbers an agent.
#[derive(Clone, Copy, PartialEq)]
pub struct AgentId {
    pub node: u32,
    /// Without the nodes that are withheld from the process.
    pub logical: u32,
    /// The same among those of its type.
    pub of_type: u32,
    pub is_gpu: bool,
}

impl AgentId {
    /// What the records of JSON call it.
    pub fn handle(self) -> Value {
        json!({ "handle": u64::from(self.node) + 1 })
    }

    pub fn type_name(self) -> &'static str {
        if self.is_gpu { "GPU" } else { "CPU" }
    }
}

pub struct Agent {
    pub id: AgentId,
    /// Such as `gfx90a`.
    pub name: String,
    pub vendor: &'static str,
    pub product: String,
    pub model: String,
    /// A process of the trace has seen it.
    pub(super) is_visible: bool,
    pub(super) node: Node,
}

impl Agent {
    /// By the SDK's name for it; 0 if it is not known.
    pub fn property(&self, name: &str) -> u64 {
        let node = &self.node;
        match name {
            "cu_count" if !self.id.is_gpu => node.get("cpu_cores_count"),
            _ if !self.id.is_gpu => node.get(name),
            "cu_count" => node.ratio("simd_count", "simd_per_cu"),
            "num_shader_banks" => node.ratio("array_count", "simd_arrays_per_engine"),
            "cu_per_engine" => self
                .property("cu_count")
                .checked_div(self.property("num_shader_banks"))
                .unwrap_or(0),
            "max_waves_per_cu" => node.get("simd_per_cu") * node.get("max_waves_per_simd"),
            "wave_front_size" if node.get(name) == 0 => {
                if self.name.starts_with("gfx9") {
                    64
                } else {
                    32
                }
            }
            "num_xcc" => node.get(name).max(1),
            // No driver reports these limits, which are the same for all of AMD's GPUs.
            _ if name.starts_with("workgroup_max") => 1024,
            _ if name.starts_with("grid_max") => u32::MAX.into(),
            _ => node.get(name),
        }
    }

    /// AMD's `rocpd` refuses a database in which one of these keys is missing.
    pub fn json(&self) -> Value {
        let AgentId { node, logical, of_type, is_gpu } = self.id;
        let sides = |name| {
            let side = self.property(name);
            json!({ "x": side, "y": side, "z": side })
        };
        let seen = u8::from(self.is_visible);
        let mut all = json!({
            "size": SIZE, "id": self.id.handle(), "type": 1 + u8::from(is_gpu),
            "node_id": node, "logical_node_id": logical, "logical_node_type_id": of_type,
            "gpu_index": if is_gpu { i64::from(of_type) } else { -1 },
            "name": self.name, "vendor_name": self.vendor, "product_name": self.product,
            "model_name": self.model,
            "workgroup_max_dim": sides("workgroup_max_dim"), "grid_max_dim": sides("grid_max_dim"),
            "mem_banks_count": 0, "caches_count": 0, "io_links_count": 0,
            "mem_banks": [], "caches": [], "io_links": [],
            "runtime_visibility": { "hsa": seen, "hip": seen, "rccl": seen, "rocdecode": seen },
            "uuid": { "bytes": self.uuid() },
        });
        for name in PROPERTIES.to_lowercase().split(' ').filter(|name| !name.contains("_dim_")) {
            let (number, fields) = (self.property(name), BIT_FIELDS.iter().find(|it| it.0 == name));
            all[name] = fields.map_or(number.into(), |(_, fields)| bit_fields(number, fields));
        }
        all
    }

    fn uuid(&self) -> Map<String, Value> {
        let bytes = u128::from(self.node.get("unique_id")).to_le_bytes().into_iter();
        bytes.enumerate().map(|(place, byte)| (format!("value{place}"), byte.into())).collect()
    }
}

fn bit_fields(mut number: u64, fields: &str) -> Value {
    let take = |field: &str| {
        let (name, width) = field.split_once(':').unwrap_or((field, "1"));
        let width: u32 = width.parse().expect("the table has numbers");
        let value = number & ((1 << width) - 1);
        number >>= width;
        (name.to_owned(), Value::from(value))
    };
    Value::Object(fields.split(' ').map(take).collect())
}
