//! Checks the occupancy that `analyze` gives on each model against the compiler's own figure.

use serde_json::Value;

use super::resources::compilers_figures;
use super::{GFX942, GFX1100, WAVES_OF_64, on};
use crate::support::{only, program_with};

const PROGRAM: &str = "advice/device.hip";

#[track_caller]
fn assert_agrees(model: &str, flags: &[&str], simds: u64, units: &str) {
    let findings = |case| {
        let run = on(model, 1).arg(program_with(PROGRAM, flags)).arg(case).run();
        let advice = run.then().words("analyze out --format json").run().stdout;
        serde_json::from_str::<Value>(&advice).unwrap()["findings"].as_array().unwrap().clone()
    };
    let (planted, figures) = (findings("planted"), compilers_figures(PROGRAM, flags));
    let seen = |name: &str| {
        let about = planted.iter().filter(|finding| finding["places"][0]["name"] == name);
        only(about.filter(|finding| finding["rule"] == "low-occupancy"))["seen"].to_string()
    };
    for (name, limit) in [("registers_vgpu_grid_us", "registers"), ("lds_vgpu_grid_us", "LDS")] {
        // The compiler does not round the waves that registers allow down to whole workgroups.
        let is_wave_32 = figures[name].get(".amdhsa_wavefront_size32") == Some(&1);
        let (per_group, waves) =
            (if is_wave_32 { 8 } else { 4 }, figures[name]["Occupancy"] * simds);
        let held = format!("holds only {} of", waves - waves % per_group);
        assert!(seen(name).contains(limit) && seen(name).contains(&held), "{}", seen(name));
    }
    assert!(seen("small_grid_vgpu_grid_us").contains(units));
    assert_eq!(findings("clean"), [Value::Null; 0]);
}

#[test]
fn on_an_mi300x() {
    assert_agrees("mi300x", &[GFX942], 4, "304 compute units");
}

#[test]
fn on_a_radeon_in_workgroup_processors() {
    assert_agrees("rx7900xtx", &[GFX1100], 4, "48 workgroup processors");
}

#[test]
fn on_a_radeon_in_compute_units_with_waves_of_64() {
    assert_agrees("rx7900xtx", &[GFX1100, "-mcumode", WAVES_OF_64], 2, "96 compute units");
}
