//! The records of rocprofv2, which its plugins `file` and `cli` write in different forms.

use std::io;

use rocprof_rs::settings::Domains;

use crate::compat::results::destination::Files;
use crate::render::sdk::{self, Detail};
use crate::trace::rows::{KernelRow, Query, Row};
use crate::trace::{Class, Domain, Event};

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Number(u128),
    /// One of the tool's own.
    Word(&'static str),
    Text(&'a [u8]),
    Empty,
}

type Emit<'a> = &'a mut dyn FnMut(&[Field]) -> io::Result<()>;

pub const KERNEL_COLUMNS: &str = "Dispatch_ID GPU_ID Queue_ID PID TID Grid_Size Workgroup_Size \
    LDS_Per_Workgroup Scratch_Per_Workitem Arch_VGPR Accum_VGPR SGPR Wave_Size Kernel_Name \
    Start_Timestamp End_Timestamp Correlation_ID";
const CALL_COLUMNS: &str = "Domain Function Start_Timestamp End_Timestamp Correlation_ID";

const WORK: &[Domain] = &[Domain::Kernel, Domain::Copy];

/// The lists besides that of kernels.
pub struct List {
    pub file: &'static str,
    pub columns: &'static str,
    source: Domains,
    /// It lists the GPU work that goes through the API `source`.
    is_activity: bool,
    domains: &'static [Domain],
    pub records: fn(&Files, Emit) -> io::Result<()>,
}

const LISTS: [List; 5] = [
    List {
        file: "hip_api_trace_",
        columns: CALL_COLUMNS,
        source: Domains::HIP,
        is_activity: false,
        domains: &[Domain::HIP],
        records: |files, emit| calls(Domain::HIP, "HIP_API_DOMAIN", files, emit),
    },
    List {
        file: "hsa_api_trace_",
        columns: CALL_COLUMNS,
        source: Domains::HSA,
        is_activity: false,
        domains: &[Domain::HSA],
        records: |files, emit| calls(Domain::HSA, "HSA_API_DOMAIN", files, emit),
    },
    List {
        file: "hcc_ops_trace_",
        columns: "Domain Operation Kernel_Name Start_Timestamp Stop_Timestamp Correlation_ID",
        source: Domains::HIP,
        is_activity: true,
        domains: WORK,
        records: activity,
    },
    List {
        file: "async_copy_trace_",
        columns: "Domain Operation Start_Timestamp Stop_Timestamp Correlation_ID",
        source: Domains::HSA,
        is_activity: true,
        domains: &[Domain::Copy],
        records: copies,
    },
    List {
        file: "roctx_trace_",
        columns: "Domain ROCTX_ID Message Timestamp",
        source: Domains::ROCTX,
        is_activity: false,
        domains: &[Domain::Roctx],
        records: markers,
    },
];

pub fn wanted(files: &Files) -> Vec<&'static List> {
    let plan = files.plan;
    let has_work = |list: &List| {
        plan.domains.contains(Domains::COPIES) && plan.activities.intersects(list.source)
    };
    let is_wanted = |list: &&List| {
        plan.domains.intersects(list.source)
            && (!list.is_activity || has_work(list))
            && files.has_file_for(list.domains)
    };
    LISTS.iter().filter(is_wanted).collect()
}

pub fn has_kernels(files: &Files) -> bool {
    (files.plan.kernel_table || !files.trace().names().dispatch_counters.is_empty())
        && files.has_file_for(&[Domain::Kernel])
}

fn number<'a>(value: impl Into<u128>) -> Field<'a> {
    Field::Number(value.into())
}

/// Those of [`KERNEL_COLUMNS`].
pub fn kernel<'a>(kernel: &'a KernelRow, index: u64) -> Vec<Field<'a>> {
    let (run, code) = (&kernel.run, kernel.code().unwrap_or_default());
    let mut fields = vec![number(index)];
    fields.extend([run.agent, run.queue, run.pid, run.tid].map(number));
    fields.extend([kernel.grid_size(), kernel.workgroup_size()].map(number));
    fields.extend([kernel.lds, kernel.scratch].map(number));
    fields.extend(code.registers().map(number));
    fields.push(Field::Text(kernel.name()));
    fields.extend([run.start, run.end, run.correlation_id].map(number));
    fields
}

fn calls(api: Domain, word: &'static str, files: &Files, emit: Emit) -> io::Result<()> {
    sdk::host_records(files.trace(), Query::of(&[api]), |record| {
        let Detail::Call(call) = record.detail else { return Ok(()) };
        let is_made = files.plan.style.is_faithful && call.correlation_id() == 0;
        let id = if is_made { record.id } else { call.correlation_id() };
        let [start, end, id] = [record.start, record.end, id].map(number);
        emit(&[Field::Word(word), Field::Text(call.function.as_bytes()), start, end, id])
    })
}

fn activity(files: &Files, emit: Emit) -> io::Result<()> {
    let query = if files.plan.style.is_faithful { files.query(WORK) } else { Query::of(WORK) };
    query.by_start(files.trace(), |row| {
        let name = Field::Text(row.name());
        let (operation, kernel_name, run) = match &row {
            Row::Kernel(kernel) => (Field::Text(b"KernelExecution"), name, &kernel.run),
            Row::Copy(copy) => (name, Field::Empty, &copy.run),
            _ => return Ok(()),
        };
        let [start, end, id] = [run.start, run.end, run.correlation_id].map(number);
        emit(&[Field::Word("HIP_OPS_DOMAIN"), operation, kernel_name, start, end, id])
    })
}

fn copies(files: &Files, emit: Emit) -> io::Result<()> {
    Query::of(&[Domain::Copy]).by_start(files.trace(), |row| {
        let Some(run) = row.run() else { return Ok(()) };
        let [start, end, id] = [run.start, run.end, run.correlation_id].map(number);
        emit(&[Field::Word("HSA_OPS_DOMAIN"), Field::Text(row.name()), start, end, id])
    })
}

/// In the order of time. A range is two records with the same id, of which the second has no message.
fn markers(files: &Files, emit: Emit) -> io::Result<()> {
    let mut result = Ok(());
    files.trace().events(&[Class::Roctx], |Event { class, fields, time, .. }| {
        let id = fields.unsigned("range_id");
        if result.is_ok() && (id != 0 || class.name == "roctx_mark") {
            let message = Field::Text(fields.text("message"));
            result = emit(&[Field::Word("ROCTX_DOMAIN"), number(id), message, number(time)]);
        }
    });
    result
}
