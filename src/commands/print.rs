//! `rocprof-rs print`: the items of a trace in the order of their starts.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use rocprof_rs::text::printable;
use serde::Serialize;
use wildmatch::WildMatch;

use super::shared_options::{DomainNames, WindowOptions};
use crate::analysis::capture::Capture;
use crate::analysis::kernel_names::{KernelNames, Namer};
use crate::analysis::order::by_start;
use crate::analysis::span::{Fields, Shape, Span, Spans, name_of, thread_of};
use crate::analysis::window::Window;
use crate::trace::Domain;
use crate::trace::{Extras, Item, Trace, Walk, pass_of};
use crate::util::format::{duration, text};
use crate::util::output;
use crate::util::path::shown;

const DOMAINS: DomainNames = DomainNames(|_| true);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    /// JSON Lines: one object a line
    #[value(alias = "jsonl")]
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d, or a CTF_trace in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Only these kinds of event [default: all but process]
    #[arg(long, value_delimiter = ',', value_parser = DOMAINS)]
    domain: Vec<String>,
    /// Only names that match; `*` stands for any text and `?` for one character
    #[arg(long, value_name = "PATTERN")]
    name: Vec<String>,
    /// Only these processes
    #[arg(long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only these threads, and the GPU work that they launched
    #[arg(long, value_delimiter = ',')]
    tid: Vec<u32>,
    #[command(flatten)]
    window: WindowOptions,
    /// How to name kernels
    #[arg(long, value_enum, default_value = "full", value_name = "STYLE")]
    kernel_names: KernelNames,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let window = arguments.window.window()?;
    let mut capture = Capture::open(&arguments.folder)?;
    // A bar would run through lines that reach the terminal, directly or by way of a pager.
    if std::fs::metadata("/dev/stdout").is_ok_and(|output| output.is_file()) {
        capture = capture.with_progress();
    }
    let mut domains = DOMAINS.find(&arguments.domain, &capture)?;
    if domains.is_empty() {
        domains = capture.domains();
        domains.retain(|&domain| domain != Domain::Process);
    }
    output::write(None, |out| {
        for trace in &capture.traces {
            if capture.traces.len() > 1 && arguments.format == Format::Text {
                writeln!(out, "# {}", shown(trace.folder()))?;
            }
            print(trace, arguments, window, &domains, out)?;
        }
        out.flush()?;
        capture.condition().tell();
        Ok(())
    })
}

fn print(
    trace: &Trace,
    arguments: &Arguments,
    window: Window,
    domains: &[Domain],
    out: &mut impl Write,
) -> io::Result<()> {
    let patterns: Vec<_> = arguments.name.iter().map(|pattern| WildMatch::new(pattern)).collect();
    let namer = Namer::new(trace, arguments.kernel_names);
    let window = window.within(trace);
    let keep = |item: Item| {
        domains.contains(&item.domain())
            && window.contains(&item.times().0)
            && (arguments.pid.is_empty() || arguments.pid.contains(&item.pid()))
            && (arguments.tid.is_empty()
                || thread_of(item).is_some_and(|tid| arguments.tid.contains(&tid)))
            && (patterns.is_empty()
                || patterns.iter().any(|pattern| pattern.matches(&text(name_of(item, &namer)))))
    };
    let mut spans = Spans::new(trace, arguments.kernel_names);
    let (origin, host, pass) = (trace.start(), text(trace.hostname()), pass_of(trace.folder()));
    let emit = |span: Span| match arguments.format {
        Format::Text => writeln!(out, "{}", printable(line(&span, origin).as_bytes())),
        Format::Json => {
            serde_json::to_writer(&mut *out, &Object::new(&span, origin, &host, pass))?;
            writeln!(out)
        }
    };
    let walk = Walk::of_domains(domains).with(Extras::ARGUMENTS);
    by_start(trace, walk, keep, |item| Some(spans.make(item)), emit)
}

fn line(span: &Span, origin: u64) -> String {
    let time = span.start.saturating_sub(origin);
    let took = match span.end {
        _ if span.shape == Shape::Instant => String::new(),
        Some(end) => duration(end.saturating_sub(span.start) as f64),
        None => "unfinished".to_owned(),
    };
    let place = match (span.gpu, span.queue, span.tid) {
        (Some(gpu), Some(queue), _) => format!("{}/gpu{gpu}/q{queue}", span.pid),
        (Some(gpu), None, _) => format!("{}/gpu{gpu}", span.pid),
        (None, _, Some(tid)) => format!("{}/{tid}", span.pid),
        (None, _, None) => span.pid.to_string(),
    };
    let (name, arguments) = (&span.name, &span.arguments);
    let what = match (span.domain, span.results.0.as_slice()) {
        (Domain::Api(_), []) => format!("{name}({arguments})"),
        (Domain::Api(_), [(key, value), others @ ..]) if &**key == "retval" => {
            let others: String =
                others.iter().map(|(key, value)| format!(", {key}={value}")).collect();
            format!("{name}({arguments}) = {value}{others}")
        }
        (Domain::Api(_), _) => {
            format!("{name}({arguments}) {}", span.results)
        }
        _ => {
            let details =
                [arguments, &span.counters].into_iter().filter(|fields| !fields.is_empty());
            details.fold(name.to_string(), |line, fields| format!("{line} {{{fields}}}"))
        }
    };
    let (seconds, fraction) = (time / 1_000_000_000, time % 1_000_000_000);
    format!("{seconds:>3}.{fraction:09} {took:>10} {place:<16} {:<7} {what}", span.domain.name())
}

#[derive(Serialize)]
struct Object<'a> {
    /// From the start of the trace, like `--from`.
    time_ns: u64,
    /// On the host's boot clock.
    start_ns: u64,
    duration_ns: Option<u64>,
    domain: Domain,
    name: &'a str,
    host: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pass: Option<u32>,
    pid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    tid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<u32>,
    arguments: &'a Fields,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    results: &'a Fields,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    counters: &'a Fields,
}

impl<'a> Object<'a> {
    fn new(span: &'a Span, origin: u64, host: &'a str, pass: Option<u32>) -> Self {
        let Span {
            domain,
            pid,
            tid,
            gpu,
            queue,
            start,
            ref name,
            ref arguments,
            ref results,
            ref counters,
            ..
        } = *span;
        let (time_ns, duration_ns) =
            (start.saturating_sub(origin), span.end.map(|end| end.saturating_sub(start)));
        Self {
            time_ns,
            start_ns: start,
            duration_ns,
            domain,
            name,
            host,
            pass,
            pid,
            tid,
            gpu,
            queue,
            arguments,
            results,
            counters,
        }
    }
}
