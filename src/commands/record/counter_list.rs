//! Prints the counters of each GPU.

use std::io::{self, Write};

use anyhow::{Result, bail};
use rocprof_rs::sources::counters::gpus::no_such_gpu;
use rocprof_rs::sources::counters::runtime;
use rocprof_rs::text::printable;
use serde_json::json;

use super::options::Options;
use super::options::counters::CounterOptions;
use crate::record::sdk_probe::{self, Answer, CounterInfo, GpuInfo, Question};
use crate::util::output;

pub fn run(options: &Options) -> Result<()> {
    let (args, virtual_gpu) = (&options.counters, options.virtual_gpu.resolve()?);
    let (rocm_root, gpus) = (args.rocm_root.clone(), args.gpu.clone());
    let question =
        Question { rocm_root, runtime: Some(runtime::FILE.into()), counters: Vec::new(), gpus };
    match sdk_probe::ask(&question, virtual_gpu.as_ref())? {
        Answer::Listing(gpus) => {
            output::write(None, |out| print(out, gpus, args, virtual_gpu.is_some()))
        }
        Answer::NoSdk(reason) | Answer::Refused(reason) => bail!(reason),
        Answer::LastGpu(last) => {
            bail!(no_such_gpu(
                args.gpu.iter().copied().find(|&index| index > last).unwrap_or(0),
                last
            ))
        }
        Answer::Passes(_) => bail!("rocprofiler-sdk listed no counters"),
    }
}

fn print(
    out: &mut impl Write,
    mut gpus: Vec<GpuInfo>,
    args: &CounterOptions,
    simulated: bool,
) -> io::Result<()> {
    for gpu in &mut gpus {
        gpu.counters.retain(|counter| match counter.expression.is_empty() {
            true => !args.list_derived,
            false => !args.list_basic,
        });
        gpu.counters.sort_by(|a, b| a.name.cmp(&b.name));
    }

    if args.json {
        output::json(out, &json!({ "version": 1, "simulated": simulated, "gpus": gpus }))?;
    } else {
        for (position, gpu) in gpus.iter().enumerate() {
            let (gfx, product) = (one_line(&gpu.gfx), one_line(&gpu.product));
            let kind = if simulated { ", virtual" } else { "" };
            write!(out, "GPU {} ({gfx}, {product}{kind}): ", gpu.index)?;
            match gpus[..position].iter().find(|earlier| earlier.counters == gpu.counters) {
                Some(earlier) => writeln!(out, "the same counters as GPU {}", earlier.index)?,
                None => table(out, &gpu.counters)?,
            }
        }
    }
    Ok(())
}

/// One line for each counter, so that `grep` finds all of it.
fn table(out: &mut impl Write, counters: &[CounterInfo]) -> io::Result<()> {
    let names = counters.iter().map(|counter| counter.name.len()).fold("NAME".len(), usize::max);
    let blocks = counters.iter().map(|counter| counter.block.len()).fold("BLOCK".len(), usize::max);
    writeln!(out, "{} counters", counters.len())?;
    writeln!(out, "{:names$}  {:blocks$}  DESCRIPTION [= EXPRESSION]", "NAME", "BLOCK")?;
    for counter in counters {
        let block = if counter.block.is_empty() { "-".into() } else { one_line(&counter.block) };
        let (name, description) = (one_line(&counter.name), one_line(&counter.description));
        write!(out, "{name:names$}  {block:blocks$}  {description}")?;
        if !counter.expression.is_empty() {
            write!(out, " [= {}]", one_line(&counter.expression))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn one_line(text: &str) -> String {
    printable(text.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes())
}
