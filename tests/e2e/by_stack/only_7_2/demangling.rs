//! Names, against `llvm-cxxfilt`, for the symbols that this stack's clang makes of C++20.

use std::collections::BTreeSet;

use crate::support::{Rocprof, code_object, program};

#[test]
fn every_kernel_has_a_readable_name_and_its_short_name() {
    let listed = Rocprof::other("llvm-nm-22").arg("-j").arg(program("modern_symbols.hip")).run();
    let symbols =
        BTreeSet::from_iter(listed.stdout.lines().filter_map(|it| it.strip_suffix(".kd")));
    assert!(symbols.len() > 40);
    let by_llvm =
        |option: &str| Rocprof::other("llvm-cxxfilt-22").arg(option).args(&symbols).run().stdout;

    let placeholder = "k".repeat(symbols.iter().map(|symbol| symbol.len()).max().unwrap());
    let input = String::from_iter(symbols.iter().flat_map(|symbol| [symbol, "\0"]));
    let rocprof = Rocprof::bare().words("--virtual-gpu -d out").stdin(input);
    let rocprof = rocprof.arg(program("named_kernels.c")).arg(code_object(&placeholder));
    let run = rocprof.arg(format!("{placeholder}.kd")).run();
    let names = |style: &str| {
        let printed = run
            .then()
            .words("print out --domain kernel --format json --kernel-names")
            .arg(style)
            .run();
        let rows = printed
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        Vec::from_iter(rows.map(|row| row["name"].as_str().unwrap().to_owned()))
    };

    assert!(names("mangled").iter().eq(&symbols));
    let without_parameters = by_llvm("--no-params");
    let short = without_parameters.lines().map(|name| name.split('<').next().unwrap());
    assert_eq!(names("short"), Vec::from_iter(short));

    let mut compared = 0;
    for ((symbol, ours), theirs) in symbols.iter().zip(names("full")).zip(by_llvm("-n").lines()) {
        let released =
            cpp_demangle::Symbol::new(symbol.as_bytes()).ok().and_then(|it| it.demangle().ok());
        match released {
            Some(released) => assert_eq!(ours, released),
            // LLVM leaves a constrained pack unexpanded.
            None if symbol.contains("TpTk") => assert_eq!(ours, theirs.replace("...)", ")")),
            None => {
                assert_eq!(ours, theirs);
                compared += 1;
            }
        }
    }
    assert!(compared > 10);
}
