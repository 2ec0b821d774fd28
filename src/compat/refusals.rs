//! Options of the old tools that have no counterpart, each with what to do instead.

use wildmatch::WildMatch;

use super::sources;
use crate::util::prose::series;

const USE_V3: &str = "use rocprofv3 for it";
const OWN_METRICS: &str = "collect the basic counters with --pmc, and compute the metric from them";
const SERIALIZED: &str =
    "counted kernels run one at a time; --sample-pmc counts while they overlap";

/// Globs with blanks between them. They apply only to what the parser does not know.
const REFUSED: [(&str, &str); 15] = [
    ("-m -E --extra-counters", OWN_METRICS),
    ("--parallel-kernels -ns --no-serialization", SERIALIZED),
    (
        "--merge-traces",
        "record into one folder with --append; `rocprof-rs export` merges all traces under a folder",
    ),
    ("--output-plugin --plugin-version", "no plugin is loaded; use --ctf, or `rocprof-rs export`"),
    ("--disable-json-data-flows", "leave it out; the viewer can hide the arrows"),
    ("--roc-sys", "use --trace-start off, then `rocprof-rs ctl DIR start`"),
    ("-mt --mem-test --test", "it tests rocprofv2 itself; try a program with --virtual-gpu"),
    ("--att --att-* --advanced-thread-trace --pc-sampling-*", USE_V3),
    ("--spm*", "--sample-pmc samples counters over time"),
    (
        "-p --pid --attach*",
        "start the program with --trace-start off, and later run `rocprof-rs ctl DIR start`",
    ),
    ("--perfetto-* --group-by-queue", "leave it out; --output-format pftrace needs no settings"),
    ("--summary-groups", "use `rocprof-rs stats DIR --domain LIST`"),
    ("-A --agent-index", "leave it out; Agent_Id is always the driver's node number"),
    ("--output-config --echo", "--dry-run prints the planned runs"),
    (
        "--sdk-soversion --sdk-version --readlink --realpath --suppress-marker-preload --benchmark-mode",
        "leave it out; --rocm-root chooses the SDK, which only counters need",
    ),
];

pub fn alternative(option: &str) -> Option<String> {
    let names = |globs: &str| globs.split(' ').any(|glob| WildMatch::new(glob).matches(option));
    if let Some((_, alternative)) = REFUSED.iter().find(|(globs, _)| names(globs)) {
        return Some((*alternative).into());
    }
    names("--*-trace").then(|| {
        let flags = series(&sources::flags_of_all_sources(), "and");
        format!("the sources are {flags}; use rocprofv3 for others")
    })
}
