//! Runs the commands in the `console` blocks of the README and of the manual's worked example.

#[path = "e2e/support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use support::{BINARY, Mpi, Rocprof, Run};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

fn page(path: &str) -> String {
    fs::read_to_string(Path::new(PROJECT).join(path)).unwrap()
}

/// In order, and in one folder.
fn run_commands(page: &str) -> Run {
    run_in(Rocprof::other("env"), "", page)
}

/// `wrapper` starts the shell, which runs `prelude` first.
fn run_in(wrapper: Rocprof, prelude: &str, page: &str) -> Run {
    let commands: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    assert!(commands.len() >= 5, "{commands:?}");
    let tools = Path::new(BINARY).parent().unwrap().display();
    let shell = wrapper.env("PATH", format!("{tools}:{}", std::env::var("PATH").unwrap()));
    symlink(Path::new(PROJECT).join("examples"), shell.path("examples")).unwrap();
    shell.args(["bash", "-e", "-c", &format!("{prelude}\n{}", commands.join("\n"))]).run()
}

#[test]
fn the_commands_run_and_print_the_counts_that_are_shown() {
    let readme = page("README.md");
    let run = run_commands(&readme);
    let counts = readme
        .lines()
        .find(|line| line.contains("HIP calls, ") && line.ends_with(" lost"))
        .unwrap();
    // Other runtimes make the same copies with more or fewer operations.
    assert!(run.stderr.contains(counts.split_inclusive("kernels").next().unwrap()), "{counts}");
    assert!(run.stdout.contains("void saxpy<float>(float, float const*, float*)"));
    assert!(run.path("report.html").exists() && run.path("trace.pftrace").exists());
}

#[test]
fn the_worked_example_has_the_findings_that_are_shown_until_it_is_fixed() {
    let manual = page("docs/finding-what-is-slow.md");
    let run = run_commands(&manual);
    let seen = |text: &str| {
        let lines = text.lines().filter(|line| line.starts_with("   Seen "));
        BTreeSet::from_iter(lines.map(str::to_owned))
    };
    assert_eq!(seen(&manual).len(), 2);
    assert_eq!(seen(&run.stdout), seen(&manual));
    assert_eq!(run.stdout.matches("No findings.").count(), 1, "{}", run.stdout);
    let gated = run.then().words("diff fixed slow --gate blocking,allocations,findings");
    assert!(gated.finish().stdout.contains("4 regressions."));
}

#[test]
fn the_example_of_mpi_has_the_bytes_and_the_late_rank_that_are_shown() {
    let manual = page("docs/mpi.md");
    let mpirun = format!(r#"mpirun() {{ {} "$@"; }}"#, Mpi::Open.launcher());
    let prelude = format!(r#"{mpirun}; mpicc() {{ mpicc.openmpi "$@"; }}"#);
    let run = run_in(Rocprof::on_loopback(), &prelude, &manual);
    for text in [" 1.25 MiB ", " 640 B ", "1. straggler", "relax.c:25", "In       rank 2"] {
        assert!(manual.contains(text) && run.stdout.contains(text), "{text}");
    }
}

#[test]
fn every_page_is_linked_and_every_link_and_script_exists() {
    let readme = page("README.md");
    let words = readme.split(|c: char| c.is_whitespace() || "()`#".contains(c));
    let paths: Vec<_> =
        words.filter(|word| word.starts_with("docs/") || word.starts_with("scripts/")).collect();
    for path in &paths {
        assert!(Path::new(PROJECT).join(path).exists(), "{path}");
    }
    for page in fs::read_dir(Path::new(PROJECT).join("docs")).unwrap() {
        let page = format!("docs/{}", page.unwrap().file_name().display());
        assert!(paths.contains(&page.as_str()), "{page} is not linked");
    }
}
