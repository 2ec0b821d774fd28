//! The options and keys of the old tools that have no counterpart, and what becomes of each.

use std::collections::{BTreeMap, BTreeSet};

use wildmatch::WildMatch;

use super::sources;
use crate::util::prose::series;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// It concerns a format, a layout or the tool's own workings. The run goes on without it.
    LeftOut,
    /// The same, unless the run has no other source.
    Source,
    /// It would change the values of counters.
    OfCounters,
    /// It would change any result, or what the command does.
    Refused,
}

pub struct Lack {
    /// Globs with blanks between them. They apply only to what the parser does not know.
    names: &'static str,
    /// If not, it is a switch.
    pub takes_value: bool,
    /// It takes any number of them.
    pub takes_list: bool,
    pub verdict: Verdict,
    /// If it is empty, our sources are listed.
    advice: &'static str,
}

const fn switches(names: &'static str, verdict: Verdict, advice: &'static str) -> Lack {
    Lack { names, takes_value: false, takes_list: false, verdict, advice }
}

const fn valued(names: &'static str, verdict: Verdict, advice: &'static str) -> Lack {
    Lack { takes_value: true, ..switches(names, verdict, advice) }
}

const fn lists(names: &'static str, verdict: Verdict, advice: &'static str) -> Lack {
    Lack { takes_list: true, ..valued(names, verdict, advice) }
}

const THREAD_TRACE: &str = "only AMD's own rocprofv3 traces threads";
const PC_SAMPLING: &str = "only AMD's own rocprofv3 samples program counters";
const SPM: &str = "--sample-pmc samples counters over time";
const REPLAY: &str = "each list of counters gets a run of the whole program, and a folder pass_N";
const SDK: &str = "--rocm-root chooses the SDK, which only counters need";
const PERFETTO: &str = "the format pftrace has a track for each queue, and needs no settings";
const ATTACH: &str =
    "start the program with --trace-start off, and later run `rocprof-rs ctl DIR start`";

/// The first that matches decides.
const LACKS: &[Lack] = {
    use Verdict::{LeftOut, OfCounters, Refused, Source};
    &[
        switches("--att --advanced-thread-trace --att-no-intercept", Source, THREAD_TRACE),
        switches("--att-serialize-all --att-no-* --att-*-only", Source, THREAD_TRACE),
        lists("--att-library-path", Source, THREAD_TRACE),
        valued("--att-* --sqtt", Source, THREAD_TRACE),
        switches("--pc-sampling-beta-enabled", Source, PC_SAMPLING),
        valued("--pc-sampling*", Source, PC_SAMPLING),
        switches("--spm-beta-enabled", Source, SPM),
        lists("--spm", Source, SPM),
        valued("--spm-*", Source, SPM),
        lists("--ompt-trace", Source, ""),
        switches("--kfd-*-trace", Source, "--kfd-trace records all events of the driver"),
        switches(
            "--scratch-memory-trace",
            Source,
            "the kernels' records have their scratch sizes, with --kernel-trace or --hip-trace",
        ),
        switches("--*-trace", Source, ""),
        valued("--ompt-trace-operations", LeftOut, ""),
        switches("--group-by-queue", LeftOut, PERFETTO),
        valued("--perfetto-*", LeftOut, PERFETTO),
        switches("--disable-json-data-flows", LeftOut, "the viewer can hide the arrows"),
        lists(
            "--summary-groups",
            LeftOut,
            "all tables are printed; for some, use `rocprof-rs stats DIR --domain LIST`",
        ),
        switches("--output-config", LeftOut, "--dry-run prints the planned runs"),
        switches(
            "--process-sync",
            LeftOut,
            "the files are written when the program has ended, so no process has to wait",
        ),
        valued("--replay-mode", LeftOut, REPLAY),
        switches("--kernel-replay-beta-enabled", LeftOut, REPLAY),
        valued("--sdk-soversion --sdk-version", LeftOut, SDK),
        switches("--readlink --realpath --suppress-marker-preload", LeftOut, SDK),
        valued("--sub-directory", LeftOut, "the passes go to pass_N"),
        valued(
            "-m -E --extra-counters",
            OfCounters,
            "collect the basic counters with --pmc, and compute the metric from them",
        ),
        switches(
            "--parallel-kernels -ns --no-serialization",
            OfCounters,
            "counted kernels run one at a time; --sample-pmc counts while they overlap",
        ),
        valued(
            "--pmc-group*",
            Refused,
            "give each group a job of its own with `pmc`, which counts it for every kernel",
        ),
        switches(
            "--selected-regions-ref-count",
            Refused,
            "with --selected-regions alone, the latest pause or resume wins",
        ),
        switches(
            "--merge-traces",
            Refused,
            "record into one folder with --append; `rocprof-rs export` merges all traces under a folder",
        ),
        valued(
            "--output-plugin",
            Refused,
            "no plugin is loaded; use --ctf, or `rocprof-rs export`",
        ),
        valued("--roc-sys -p --pid --attach*", Refused, ATTACH),
        switches(
            "-mt --mem-test --test",
            Refused,
            "it tests rocprofv2 itself; try a program with --virtual-gpu",
        ),
        switches("--echo", Refused, "--dry-run prints the planned runs, and runs nothing"),
        switches("--doctor", Refused, "run `rocprof-rs doctor`"),
        valued(
            "--benchmark-mode",
            Refused,
            "it measures rocprofv3 itself; compare a run with --no-trace",
        ),
        switches(
            "--list-avail --list-metrics",
            Refused,
            "give --list-counters on the command line",
        ),
        valued("--kernel-names", Refused, "use --kernel-include-regex"),
    ]
};

/// For the parts of an input file that the tool by whose name we run passes over.
const SKIPPED: Lack = valued("", Verdict::LeftOut, "the old tool does not read it either");

/// For an option as it is typed.
pub fn find(option: &str) -> Option<&'static Lack> {
    // Any other `--*-trace` is taken for a source of a later rocprofv3.
    let is_slip = |ours: &String| strsim::osa_distance(ours, option) <= 1;
    if option.len() < 40 && sources::flags_of_all_sources().iter().any(is_slip) {
        return None;
    }
    LACKS.iter().find(|lack| lack.names.split(' ').any(|glob| WildMatch::new(glob).matches(option)))
}

/// For an entry of `Flags::lacking`, which is an option, the key of one, or what a file had.
pub fn named(name: &str) -> &'static Lack {
    find(name).or_else(|| find(&format!("--{}", name.replace('_', "-")))).unwrap_or(&SKIPPED)
}

impl Lack {
    pub fn refusal(&self, name: &str) -> String {
        format!("{} is not supported: {}", shown(name), self.advice())
    }

    fn advice(&self) -> String {
        match self.advice {
            "" => format!("the sources are {}", series(&sources::flags_of_all_sources(), "and")),
            advice => advice.into(),
        }
    }
}

/// One sentence for all options that have the same advice.
pub fn notices<'a>(names: impl Iterator<Item = &'a String>) -> impl Iterator<Item = String> {
    const LISTED: usize = 10;
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    names.for_each(|name| _ = groups.entry(named(name).advice()).or_default().insert(shown(name)));
    groups.into_iter().map(|(advice, names)| {
        let more = (names.len() > LISTED).then(|| format!("{} more", names.len() - LISTED));
        let names = Vec::from_iter(names.into_iter().take(LISTED).chain(more));
        let verb = if names.len() == 1 { "is" } else { "are" };
        format!("{} {verb} not supported, and {verb} left out: {advice}", series(&names, "and"))
    })
}

fn shown(name: &str) -> String {
    rocprof_rs::text::printable(crate::util::format::clipped(name, 60).as_bytes())
}
