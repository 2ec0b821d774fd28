//! Runs the commands of the README's `console` blocks, in order, in one folder.

#[path = "e2e/support/mod.rs"]
mod support;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use support::{BINARY, Rocprof};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

fn readme() -> String {
    fs::read_to_string(Path::new(PROJECT).join("README.md")).unwrap()
}

#[test]
fn the_commands_run_and_print_the_counts_that_are_shown() {
    let readme = readme();
    let commands: Vec<_> = readme.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    assert!(commands.len() >= 6, "{commands:?}");
    let tools = Path::new(BINARY).parent().unwrap().display();
    let shell =
        Rocprof::other("bash").env("PATH", format!("{tools}:{}", std::env::var("PATH").unwrap()));
    symlink(Path::new(PROJECT).join("examples"), shell.path("examples")).unwrap();
    let run = shell.args(["-e", "-c", &commands.join("\n")]).run();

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
fn every_page_is_linked_and_every_link_and_script_exists() {
    let readme = readme();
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
