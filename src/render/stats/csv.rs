//! A summary as CSV.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::analysis::stats::summary::{Grouping, Summary};
use crate::trace::Domain;
use crate::util::csv::{self, Fixed, Text};

const DURATION_COLUMNS: &str = "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev \
    MedianNs P99Ns Bytes Domain Group Simulated";
const COUNTER_COLUMNS: &str = "Name Calls Counter Total Average Min Max Sampled Group Simulated \
    Host_GPU PerSecond MinPerSecond MaxPerSecond";

/// rocprofv3's columns, then ours.
pub fn write_csv(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    csv::write(out, |csv| {
        let by_gpu = summary.selection.by == Some(Grouping::Gpu);
        let by_range = summary.selection.by == Some(Grouping::Range);
        let has_ranges = summary.rows_of(Domain::Roctx).next().is_some();
        let has_traffic = summary.rows.iter().any(|row| row.domain.communicates());
        let columns = [
            (true, DURATION_COLUMNS),
            (by_gpu, " Host_GPU"),
            (has_ranges, " ExclusiveNs"),
            (by_range, " RangeGpuInclusiveNs RangeGpuExclusiveNs"),
            (has_traffic, " AlgorithmBytesPerSecond BusBytesPerSecond WaitNs Kernels KernelNs"),
        ];
        csv.header(&String::from_iter(columns.iter().filter(|it| it.0).map(|it| it.1)))?;
        let ranges = summary.ranges.iter().chain(&summary.further_ranges);
        let ranges = BTreeMap::from_iter(ranges.map(|range| (&range.name, range)));
        summary.rows.iter().try_for_each(|row| {
            csv.cells(&[&Text(&row.name), &row.calls, &row.total_ns])?;
            csv.cells(&[&Fixed(row.average_ns, 3), &Fixed(row.percentage, 3)])?;
            csv.cells(&[&row.min_ns, &row.max_ns, &Fixed(row.stddev_ns, 3)])?;
            csv.cells(&[&row.median_ns, &row.p99_ns, &row.bytes, &Text(row.domain.name())])?;
            let group = row.group.as_deref().unwrap_or_default();
            csv.cells(&[&Text(group), &summary.condition.simulated])?;
            csv.each(by_gpu.then_some(row.host_gpu))?;
            csv.each(has_ranges.then_some(row.exclusive_ns))?;
            if by_range {
                let range = ranges.get(row.group.as_ref().unwrap_or(&row.name));
                csv.each([
                    range.map(|it| it.gpu_inclusive_ns),
                    range.map(|it| it.gpu_exclusive_ns),
                ])?;
            }
            if has_traffic {
                let traffic = &row.traffic;
                csv.each([traffic.algorithm_bytes_per_second, traffic.bus_bytes_per_second])?;
                csv.each([traffic.wait_ns, traffic.kernels, traffic.kernel_ns])?;
            }
            csv.end_row()
        })
    })
}

pub fn write_counter_csv(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    csv::write(out, |csv| {
        csv.header(COUNTER_COLUMNS)?;
        summary.counters.iter().try_for_each(|row| {
            csv.cells(&[&Text(&row.name), &row.count, &Text(&row.counter)])?;
            csv.each([row.total, row.average, row.min, row.max])?;
            let group = row.group.as_deref().unwrap_or_default();
            csv.cells(&[&row.sampled, &Text(group), &summary.condition.simulated, &row.host_gpu])?;
            csv.each(row.rates())?;
            csv.end_row()
        })
    })
}
