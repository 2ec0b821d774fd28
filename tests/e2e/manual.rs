//! The man page and the completions.

use std::fs;

use crate::support::{BINARY, Rocprof};

#[test]
fn the_man_page_renders_without_warnings_and_covers_the_subcommands() {
    let page = Rocprof::bare().arg("man").run().stdout;
    let shown =
        Rocprof::other("groff").args(["-man", "-Tascii", "-P-cbou", "-ww"]).stdin(page).run();
    assert_eq!(shown.stderr, "");
    for text in ["ROCPROF-RS(1)", "--virtual-gpu", "\nROCPROF-RS STATS\n", "rocprof-rs completions"]
    {
        assert!(shown.stdout.to_uppercase().contains(&text.to_uppercase()), "no {text:?}");
    }
}

#[test]
fn bash_completes_options_and_subcommands() {
    let script = Rocprof::bare().args(["completions", "bash"]).run().stdout;
    let complete = r#"source ./script
        read -ra registered < <(complete -p rocprof-rs)
        for word in --virtual-gpu-l comple; do
            COMP_WORDS=(rocprof-rs "$word") COMP_CWORD=1
            "${registered[-2]}" rocprof-rs "$word" rocprof-rs
            echo "${COMPREPLY[*]}"
        done"#;
    let bash = Rocprof::other("bash").args(["-c", complete]);
    fs::write(bash.path("script"), script).unwrap();
    assert_eq!(bash.run().stdout, "--virtual-gpu-log\ncompletions\n");
}

#[test]
fn other_shells_are_served_and_an_unknown_one_is_refused() {
    for shell in ["zsh", "fish"] {
        assert!(Rocprof::bare().args(["completions", shell]).run().stdout.contains("virtual-gpu"));
    }
    let run = Rocprof::bare().args(["completions", "csh"]).finish();
    assert!(!run.status.success() && run.stderr.contains("bash"));
}

#[test]
fn a_full_disk_is_an_error() {
    let run = Rocprof::other("sh").args(["-c", r#""$0" man >/dev/full"#, BINARY]).finish();
    assert!(!run.status.success() && run.stderr.contains("No space left"));
}
