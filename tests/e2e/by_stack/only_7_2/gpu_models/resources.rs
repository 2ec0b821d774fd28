//! Checks the registers and the memory of each kernel against the compiler's own figures.

use std::collections::HashMap;
use std::fs;

use crate::support::{Trace, program_with};

/// What the compiler notes after each kernel's code, as in `; NumVgprs: 9`, by the kernel's name.
pub fn compilers_figures(source: &str, flags: &[&str]) -> HashMap<String, HashMap<String, u64>> {
    let assembly = program_with(source, &[flags, &["-S", "--cuda-device-only"]].concat());
    let figure = |line: &str| {
        let mut words = line.trim_start_matches(';').split_whitespace();
        Some((words.next()?.trim_end_matches(':').to_owned(), words.next()?.parse().ok()?))
    };
    let kernel = |text: &str| {
        (text.lines().next().unwrap().to_owned(), text.lines().filter_map(figure).collect())
    };
    fs::read_to_string(assembly).unwrap().split(".amdhsa_kernel ").skip(1).map(kernel).collect()
}

/// The trace of `resources.hip` has what a wave is given: what the compiler asks for, in the blocks
/// of the kernel's descriptor. That is more than a kernel uses if its LDS limits the waves anyway.
#[track_caller]
pub fn assert_are_the_compilers(trace: &Trace, flags: &[&str], wave_size: u64) {
    let figures = compilers_figures("resources.hip", flags);
    let mut symbols = trace.named("kernel_symbol");
    symbols.retain(|symbol| figures.contains_key(symbol.text("name")));
    assert_eq!(symbols.len(), trace.kernels().len());

    for symbol in symbols {
        let (name, needs) = (symbol.text("name"), &figures[symbol.text("name")]);
        let (vector, scalar) = (needs["NumVGPRsForWavesPerEU"], needs["NumSGPRsForWavesPerEU"]);
        let expected = match needs.get(".amdhsa_wavefront_size32") {
            Some(1) => [vector.next_multiple_of(8), 0, 128, 32],
            Some(_) => [vector.next_multiple_of(4), 0, 128, 64],
            // An Instinct has one file of vector registers, and the AGPRs are its rest.
            None => {
                let vgpr = needs["NumVgprs"].max(1).next_multiple_of(4);
                [vgpr, vector.next_multiple_of(8) - vgpr, scalar.next_multiple_of(16), 64]
            }
        };
        let found = symbol.numbers(["vgpr", "agpr", "sgpr", "wave_size"]);
        assert_eq!((found, found[3]), (expected, wave_size), "{name}");
        assert!(found[1] >= *needs.get("NumAgprs").unwrap_or(&0), "{name}");
        let wgp_mode = needs.get(".amdhsa_workgroup_processor_mode").unwrap_or(&0);
        assert_eq!(symbol.number("wgp_mode"), *wgp_mode, "{name}");
        let memory = [needs["LDSByteSize"], needs["ScratchSize"]];
        assert_eq!(symbol.numbers(["lds", "scratch"]), memory, "{name}");
    }
    for kernel in trace.kernels() {
        let dynamic = if kernel.name() == "tiled" { 256 } else { 0 };
        let fixed = figures[kernel.name()]["LDSByteSize"];
        assert_eq!(kernel.begin.number("lds"), fixed + dynamic, "{}", kernel.name());
    }
}
