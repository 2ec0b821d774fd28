use std::path::Path;

use crate::support::{Rocprof, Stack, assert_balanced_markers, only, program, program_with};

fn assert_recorded_once(command: &[&Path], library: &Path) {
    let run = Rocprof::on_virtual_gpu().arg("--roctx-trace").args(command).run();
    let trace = run.trace();
    assert_balanced_markers(&run, &trace);
    let path = Path::new(only(trace.runtimes("roctx")).text("path"));
    assert_eq!(path.canonicalize().unwrap(), library.canonicalize().unwrap());
}

#[test]
fn linked_against_libroctx64() {
    let markers = program_with("markers.c", &["-DLINKED", "-lroctx64"]);
    assert_recorded_once(&[&markers, "balanced".as_ref()], &Stack::library("libroctx64.so"));
}

#[test]
fn libroctx64_through_dlsym() {
    let library = Stack::library("libroctx64.so");
    assert_recorded_once(&[&program("markers.c"), "balanced".as_ref(), &library], &library);
}

#[test]
fn linked_against_a_library_that_offers_its_tables() {
    let library = program("sdk_roctx.c");
    let markers = program_with("markers.c", &["-DLINKED", library.to_str().unwrap()]);
    assert_recorded_once(&[&markers, "balanced".as_ref()], &library);
}

#[test]
fn a_library_that_offers_its_tables_through_dlsym() {
    let library = program("sdk_roctx.c");
    assert_recorded_once(&[&program("markers.c"), "balanced".as_ref(), &library], &library);
}
