//! rocprofv3's CSV files that have a row for each record, and for each agent.

use std::borrow::Cow;
use std::io;

use anyhow::Result;

use super::sources;
use crate::compat::flags::AgentIndex;
use crate::compat::plan::Plan;
use crate::compat::results::destination::{Files, has_rows};
use crate::render::sdk::{self, AgentId, Agents, Detail, Ids, PROPERTIES, kinds};
use crate::trace::rows::{GpuRun, KernelRow, Numbered, Query, Row};
use crate::trace::{Domain, KernelNames, Trace};
use crate::util::csv::{Csv, Fixed, Text};

const KERNEL_COLUMNS: &str = "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id \
    Kernel_Name Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count \
    Accum_VGPR_Count SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X \
    Grid_Size_Y Grid_Size_Z";
const COUNTER_COLUMNS: &str = "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id \
    Grid_Size Kernel_Id Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count \
    Accum_VGPR_Count SGPR_Count Counter_Name Counter_Value Start_Timestamp End_Timestamp";
const COPY_COLUMNS: &str = "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id \
    Correlation_Id Start_Timestamp End_Timestamp";
const CALL_COLUMNS: &str =
    "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";
const ALLOCATION_COLUMNS: &str =
    "Kind Operation Agent_Id Allocation_Size Address Correlation_Id Start_Timestamp End_Timestamp";
/// The GPU hands out local memory in blocks of this size.
const LDS_BLOCK: u64 = 512;

pub fn write(files: &mut Files) -> Result<()> {
    let (trace, plan) = (files.trace(), files.plan);
    let mut lists =
        Lists { trace, plan, agents: Agents::of(trace, files.topology), ids: Ids::default() };
    lists.ids.ignores_loads = !plan.style.is_faithful;
    for domain in files.domains() {
        if !files.has_file_for(&[domain]) || domain == Domain::Memory && !has_rows(trace, &[domain])
        {
            continue;
        }
        let query = files.query(&[domain]);
        files.csv(("", format!("_{}_trace.csv", sources::name(domain))), |csv| match domain {
            Domain::Kernel => lists.kernels(&query, csv),
            Domain::Copy => lists.copies(&query, csv),
            Domain::Memory => lists.allocations(query, csv),
            _ => lists.calls(query, csv),
        })?;
    }
    if !trace.names().dispatch_counters.is_empty() {
        let query = files.query(&[Domain::Kernel]);
        files.csv(("", "_counter_collection.csv"), |csv| lists.counters(&query, csv))?;
    }
    if trace.gpus().is_empty() && !plan.style.is_faithful {
        return Ok(());
    }
    files.csv(("", "_agent_info.csv"), |csv| lists.agent_info(csv))
}

struct Lists<'a> {
    trace: &'a Trace,
    plan: &'a Plan,
    agents: Agents,
    ids: Ids,
}

impl Lists<'_> {
    fn agent(&self, agent: AgentId) -> Text<String> {
        Text(match self.plan.agent_index {
            AgentIndex::Absolute => format!("Agent {}", agent.node),
            AgentIndex::Relative => format!("Agent {}", agent.logical),
            AgentIndex::TypeRelative => format!("{} {}", agent.type_name(), agent.of_type),
        })
    }

    fn queue(&self, run: &GpuRun) -> u32 {
        if self.plan.style.is_faithful { sdk::queue_id(run) } else { run.queue }
    }

    fn name<'k>(&self, kernel: &'k KernelRow) -> Text<Cow<'k, [u8]>> {
        let is_symbol =
            self.plan.style.is_faithful && self.plan.kernel_names == KernelNames::Mangled;
        Text(if is_symbol { sdk::descriptor(kernel).into() } else { kernel.name().into() })
    }

    /// From `LDS_Block_Size` to `SGPR_Count`.
    fn resources(&self, kernel: &KernelRow) -> [u64; 5] {
        let code = kernel.code().unwrap_or_default();
        let blocks =
            code.lds.checked_next_multiple_of(LDS_BLOCK).filter(|_| self.plan.style.is_faithful);
        [
            blocks.unwrap_or(kernel.lds.into()),
            kernel.scratch.into(),
            code.vgpr,
            code.agpr,
            code.sgpr,
        ]
    }

    fn kernels(&mut self, query: &Query, csv: &mut Csv) -> io::Result<()> {
        csv.header(KERNEL_COLUMNS)?;
        query.launches(self.trace, |Numbered { index, kernel, .. }| {
            let (run, agent) = (&kernel.run, self.agent(self.agents.running(&kernel.run)));
            let (stream, kernel_id) = (self.ids.stream(run).0, self.ids.kernel(&kernel).0);
            csv.cells(&[&Text(kinds::KERNEL), &agent, &self.queue(run), &stream, &run.tid])?;
            csv.cells(&[&(index + 1), &kernel_id, &self.name(&kernel)])?;
            csv.each([run.correlation_id, run.start, run.end])?;
            csv.each(self.resources(&kernel))?;
            csv.each(kernel.workgroup)?;
            csv.each(kernel.grid)?;
            csv.end_row()
        })
    }

    fn counters(&mut self, query: &Query, csv: &mut Csv) -> io::Result<()> {
        csv.header(COUNTER_COLUMNS)?;
        query.launches(self.trace, |Numbered { index, kernel, .. }| {
            let (run, agent) = (&kernel.run, self.agent(self.agents.running(&kernel.run)));
            let kernel_id = self.ids.kernel(&kernel).0;
            kernel.counters.named().try_for_each(|(name, value)| {
                csv.cells(&[
                    &run.correlation_id,
                    &(index + 1),
                    &agent,
                    &self.queue(run),
                    &run.pid,
                ])?;
                csv.cells(&[&run.tid, &kernel.grid_size(), &kernel_id, &self.name(&kernel)])?;
                csv.cells(&[&kernel.workgroup_size()])?;
                csv.each(self.resources(&kernel))?;
                csv.row(&[&Text(&*name), &Fixed(value, 6), &run.start, &run.end])
            })
        })
    }

    fn copies(&mut self, query: &Query, csv: &mut Csv) -> io::Result<()> {
        csv.header(COPY_COLUMNS)?;
        query.by_start(self.trace, |row| {
            let Row::Copy(copy) = row else { return Ok(()) };
            let (run, stream) = (&copy.run, self.ids.stream(&copy.run).0);
            csv.cells(&[&Text(kinds::COPY), &Text(sdk::copy_name(&copy.name)), &stream])?;
            csv.each(self.agents.ends(&copy).map(|agent| self.agent(agent)))?;
            csv.row(&[&run.correlation_id, &run.start, &run.end])
        })
    }

    fn allocations(&self, query: Query, csv: &mut Csv) -> io::Result<()> {
        csv.header(ALLOCATION_COLUMNS)?;
        sdk::host_records(self.trace, query, |record| {
            let Detail::Allocation(it) = record.detail else { return Ok(()) };
            let agent = match it.is_free {
                true => Text(String::new()),
                false => self.agent(self.agents.gpu_of(self.trace, it.gpu)),
            };
            csv.cells(&[&Text(record.kind), &Text(record.operation), &agent, &it.bytes])?;
            csv.row(&[
                &Text(format!("{:#018x}", it.address)),
                &record.id,
                &record.start,
                &record.end,
            ])
        })
    }

    fn calls(&self, query: Query, csv: &mut Csv) -> io::Result<()> {
        csv.header(CALL_COLUMNS)?;
        sdk::host_records(self.trace, query, |record| {
            // With the kind and the id that the files have under our own name.
            let (name, released) = match record.detail {
                Detail::Call(call) => {
                    let kind = record.kind.strip_suffix("_EXT").unwrap_or(record.kind);
                    (call.function.as_bytes(), (kind, call.correlation_id()))
                }
                Detail::Range { message, id } => (message, (record.kind, id)),
                Detail::Mark { message } => (message, ("MARKER_CORE_API", 0)),
                Detail::Allocation(_) => return Ok(()),
            };
            let (kind, id) =
                if self.plan.style.is_faithful { (record.kind, record.id) } else { released };
            csv.cells(&[&Text(kind), &Text(name), &record.pid, &record.tid])?;
            csv.row(&[&id, &record.start, &record.end])
        })
    }

    fn agent_info(&self, csv: &mut Csv) -> io::Result<()> {
        csv.header(&format!(
            "Node_Id Logical_Node_Id Agent_Type {PROPERTIES} Name Vendor_Name Product_Name Model_Name"
        ))?;
        self.agents.all().try_for_each(|agent| {
            csv.cells(&[&agent.id.node, &agent.id.logical, &Text(agent.id.type_name())])?;
            csv.each(PROPERTIES.to_lowercase().split(' ').map(|name| agent.property(name)))?;
            csv.each([&*agent.name, agent.vendor, &agent.product, &agent.model].map(Text))?;
            csv.end_row()
        })
    }
}
