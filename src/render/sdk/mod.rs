//! A trace in the terms of rocprofiler-sdk, which rocprofv3's database, JSON and CSV files share.

mod agent;
mod agents;
mod arguments;
mod gpu;
mod host;
mod numbering;

pub use self::agent::{AgentId, PROPERTIES, SIZE};
pub use self::agents::Agents;
pub use self::arguments::arguments;
pub use self::gpu::{COPIES, Ids, copy_name, descriptor, formatted_name, queue_id};
pub use self::host::{ALLOCATIONS, Detail, HostRecord, MARKERS, host_records, kinds};
pub use self::numbering::Numbering;
