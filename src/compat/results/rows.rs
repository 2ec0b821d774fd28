//! What the three tools' tables have in common.

use std::io::{self, Write};

use rocprof_rs::apis::ApiId;
use rocprof_rs::settings::Domains;

use crate::analysis::kernel_names::Symbol;
use crate::analysis::order::by_start;
use crate::render::export::Options;
use crate::render::export::kernels::for_each_kernel;
use crate::trace::Domain;
use crate::trace::{Extras, Item, Operation, Trace, Walk, Work};
use crate::util::format::{csv, text};

/// The domains that these sources record, in order.
pub fn summed(sources: Domains) -> Vec<Domain> {
    let fixed = [
        (Domains::KERNELS, Domain::Kernel),
        (Domains::COPIES, Domain::Copy),
        (Domains::KFD, Domain::KFD),
        (Domains::ROCTX, Domain::Roctx),
    ];
    let apis =
        ApiId::all().filter_map(|api| Some((Domains::of_api(api), Domain::named(api.row().name)?)));
    let recorded = apis.chain(fixed).filter(|(source, _)| sources.intersects(*source));
    let mut domains: Vec<_> = recorded.map(|(_, domain)| domain).collect();
    domains.sort();
    domains
}

/// Writes a header, whose names are given with blanks between them, in quotes.
pub fn quoted_header(out: &mut impl Write, names: &str) -> io::Result<()> {
    writeln!(out, "{}", names.split_whitespace().map(csv).collect::<Vec<_>>().join(","))
}

pub fn quoted(name: &[u8]) -> String {
    csv(&text(name))
}

pub struct Kernel<'a> {
    /// Among the kernels of the trace, from 0 in the order of their starts.
    pub index: u64,
    pub operation: &'a Operation<'a>,
    /// In the chosen style, and quoted.
    pub name: String,
    pub symbol: &'a Symbol,
    pub grid: [u64; 3],
    pub workgroup: [u32; 3],
    pub lds: u32,
    pub scratch: u32,
}

impl Kernel<'_> {
    pub fn grid_size(&self) -> u128 {
        self.grid.iter().fold(1, |size: u128, &side| size.saturating_mul(side.into()))
    }

    pub fn workgroup_size(&self) -> u128 {
        self.workgroup.iter().map(|&side| u128::from(side)).product()
    }
}

pub fn kernels(
    trace: &Trace,
    options: Options,
    mut visit: impl FnMut(&Kernel) -> io::Result<()>,
) -> io::Result<()> {
    let (unknown, mut count) = (Symbol::default(), 0);
    for_each_kernel(trace, options, |operation, name, symbol| {
        let Work::Kernel { grid, workgroup, lds, scratch } = operation.work else { return Ok(()) };
        let (name, symbol) = (quoted(name), symbol.unwrap_or(&unknown));
        count += 1;
        visit(&Kernel { index: count - 1, operation, name, symbol, grid, workgroup, lds, scratch })
    })
}

/// Writes the lines that `row` makes of a domain's items, in the order of their starts.
pub fn list(
    trace: &Trace,
    domains: &[Domain],
    out: &mut impl Write,
    row: impl FnMut(Item) -> Option<String>,
) -> io::Result<()> {
    let walk = Walk::of_domains(domains).with(Extras::ARGUMENTS);
    let keep = |item: Item| domains.contains(&item.domain());
    by_start(trace, walk, keep, row, |line| writeln!(out, "{line}"))
}

/// 0 for a call that queues no work.
pub fn correlation_id(call: &crate::trace::Call) -> u64 {
    call.arguments.map_or(0, |arguments| arguments.unsigned("correlation_id"))
}
