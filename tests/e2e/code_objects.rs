//! Code objects: their events, their kernels and the copies that `--code-objects` makes.

use std::fs;

use crate::support::{Rocprof, Run, code_object, only, program};

/// Loads `first` from memory twice and `other` from a file, unloading each before the next.
fn load_three(options: &[&str]) -> Run {
    let mut rocprof = Rocprof::on_virtual_gpu().args(options).arg(program("hsa_loads.c"));
    for (place, kernel) in [("memory", "first"), ("memory", "first"), ("file", "other")] {
        rocprof = rocprof.arg(place).arg(code_object(kernel)).arg(format!("{kernel}.kd"));
    }
    rocprof.run()
}

/// The copy that each load names, as `first` or `other` by its content, and how many files there are.
fn copies(mode: &str) -> (Vec<Option<&'static str>>, usize) {
    let run = load_three(&["--code-objects", mode]);
    let identify = |copy: &str| {
        let bytes = fs::read(run.path("out").join(copy)).unwrap();
        assert!(copy.starts_with("code_objects/"));
        only(
            ["first", "other"]
                .into_iter()
                .filter(|name| fs::read(code_object(name)).unwrap() == bytes),
        )
    };
    let trace = run.trace_with_kernels(3);
    let paths = trace.named("code_object_load").into_iter().map(|load| load.text("copy"));
    let named = paths.map(|copy| (!copy.is_empty()).then(|| identify(copy))).collect();
    (named, fs::read_dir(run.path("out/code_objects")).map_or(0, Iterator::count))
}

#[test]
fn symbols_mode_copies_nothing() {
    assert_eq!(copies("symbols"), (vec![None; 3], 0));
}

#[test]
fn memory_mode_copies_objects_in_memory_once() {
    assert_eq!(copies("memory"), (vec![Some("first"), Some("first"), None], 1));
}

#[test]
fn all_mode_copies_files_too() {
    assert_eq!(copies("all"), (vec![Some("first"), Some("first"), Some("other")], 2));
}

#[test]
fn loads_symbols_and_unloads_are_recorded() {
    let run = load_three(&["--code-objects", "symbols"]);
    let trace = run.trace();
    let (loads, unloads) = (trace.named("code_object_load"), trace.named("code_object_unload"));
    let (symbols, kernels) = (trace.named("kernel_symbol"), trace.kernels());
    assert_eq!([loads.len(), unloads.len(), symbols.len()], [3; 3]);
    assert!(loads[0].text("uri").starts_with("memory://"));
    assert!(
        loads[2].text("uri").starts_with(&format!("file://{}", code_object("other").display()))
    );

    for (index, printed) in run.printed("kernel").iter().enumerate() {
        let (load, symbol, unload) = (loads[index], symbols[index], unloads[index]);
        let [id, base, size] = load.numbers(["code_object", "base", "size"]);
        assert_eq!([symbol.number("code_object"), unload.number("code_object")], [id; 2]);
        assert_eq!(loads.iter().filter(|other| other.number("code_object") == id).count(), 1);
        assert!(load.time < kernels[index].begin.time && kernels[index].begin.time < unload.time);

        assert_eq!(format!("{}.kd", symbol.text("name")), printed.text("symbol"));
        assert!((base..base + size).contains(&symbol.number("address")));
        for field in ["address", "lds", "scratch", "kernarg"] {
            assert_eq!(symbol.number(field), printed.number(field), "{field}");
        }
        // The kernel uses v0-v40, a0-a9 and s0-s50. The hardware hands out VGPRs in fours, VGPRs
        // and AGPRs together in eights, and SGPRs in sixteens.
        assert_eq!(symbol.numbers(["vgpr", "agpr", "sgpr", "wave_size"]), [44, 12, 64, 64]);
    }
}

#[test]
fn a_kernel_address_reused_after_an_unload_gets_its_new_name() {
    let names = ["first", "other"].repeat(10);
    let mut rocprof = Rocprof::on_virtual_gpu().arg(program("hsa_loads.c"));
    for name in &names {
        rocprof = rocprof.arg("file").arg(code_object(name)).arg(format!("{name}.kd"));
    }
    let run = rocprof.run();
    let loaded = run.printed("kernel");
    let reused = loaded.windows(2).any(|pair| pair[0].text("address") == pair[1].text("address"));
    assert!(reused, "the runtime never reused an address, so this test shows nothing");
    let trace = run.trace_with_kernels(names.len());
    assert_eq!(trace.kernels().iter().map(|kernel| kernel.name()).collect::<Vec<_>>(), names);
}

#[test]
fn a_hip_program_s_own_kernels_are_listed_by_mangled_name() {
    let rocprof = Rocprof::on_virtual_gpu().args(["--code-objects", "all"]);
    let run = rocprof.arg(program("calls.hip")).run();
    let trace = run.trace();
    let symbols = trace.named("kernel_symbol").into_iter();
    let stencil = only(symbols.filter(|symbol| symbol.text("name") == "_Z7stencilPf"));
    assert_eq!(stencil.number("address"), only(run.gpu_log().kernels()).number("kernel_object"));

    // This one is a part of the program's file.
    let loads = trace.named("code_object_load").into_iter();
    let load =
        only(loads.filter(|load| load.number("code_object") == stencil.number("code_object")));
    let copy = fs::read(run.path("out").join(load.text("copy"))).unwrap();
    let machine_is_amdgpu = copy.starts_with(b"\x7fELF") && copy[18] == 224;
    assert!(machine_is_amdgpu && copy.windows(15).any(|bytes| bytes == b"_Z7stencilPf.kd"));
}
