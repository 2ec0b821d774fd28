use serde_json::json;

use super::browser::Tab;
use super::report_of;
use crate::builder::Builder;
use crate::support::{Folder, here};

/// After a long start, the GPU works from 100 to 200 us.
fn training(trace: &mut Builder) {
    trace.name_thread("trainer");
    trace.create_stream(0x40, 1);
    trace.call("hipMalloc", 10, Some(90_000));
    trace.range("forward", 96_000, 125_000);
    trace.mark("epoch 1", 150_000);
    trace.stack = trace.python_stack(&[("step", "/app/train.py", 3)]);
    for (stream, name, launched, times) in [
        (0x40, "gemm", 97_000, [100_000, 130_000]),
        (0x40, "relu", 110_000, [130_000, 140_000]),
        (0, "gemm", 160_000, [170_000, 200_000]),
    ] {
        trace.stream = Some(stream);
        let id = trace.call("hipLaunchKernel", launched, Some(launched + 2000));
        trace.kernel_of_call(id, name, times, 512, &[]);
    }
    trace.stack = 0;
    trace.call("hipDeviceSynchronize", 180_000, Some(400_000));
}

#[test]
fn it_opens_on_the_gpu_work_in_named_lanes() {
    let mut tab = report_of(training);
    assert_eq!(tab.text("#view"), "104.00 us from 98.0 us");
    let headings = ["GPU 0, app, process 100", "app, process 100, trainer (thread 100)"];
    assert_eq!(tab.texts("#lanes .heading"), headings);
    assert_eq!(tab.texts("#lanes .label"), ["null stream", "stream 1", "marks", "ROCTx", "HIP"]);
    assert_eq!(tab.tip_at("marks", 150_000), "epoch 1\nat 150.0 us");
    let places = [("stream 1", 125_000), ("stream 1", 145_000), ("marks", 149_800)];
    assert_eq!(places.map(|(lane, time)| tab.colour_at(lane, time)[3]), [255, 0, 255]);
    assert_eq!(tab.texts("#limits, #zoom-stretch, #details"), [""; 0]);
}

#[test]
fn a_click_leads_from_a_kernel_to_its_launch_and_back() {
    let mut tab = report_of(training);
    tab.click_at("stream 1", 135_000);
    let expected = json!({
        "Start": "130.000 us", "End": "140.000 us", "Duration": "10.00 us",
        "Launch to start": "20.00 us", "Grid": "512 × 1 × 1 work-items", "Workgroup": "64 × 1 × 1",
        "LDS": "0 B", "Scratch": "0 B", "Queue": "1", "Thread": "100", "Range": "forward",
        "Stream": "stream 1", "Line": "/app/train.py:3",
    });
    assert_eq!((tab.selected(), tab.details()), ("relu".into(), expected));
    assert_eq!(tab.text("#details button"), "hipLaunchKernel at 110.000 us");
    tab.click_on("#details button");
    assert_eq!(
        [tab.selected(), tab.text("#details button")],
        ["hipLaunchKernel", "relu at 130.000 us"]
    );

    tab.click_at("HIP", 161_000);
    assert_eq!(tab.details()["Line"], "/app/train.py:3");
    tab.press("f");
    assert_eq!(tab.view(), [159_500.0, 3000.0]);
    tab.click_on("#details button");
    assert_eq!((tab.selected(), tab.view()), ("gemm".into(), [183_500.0, 3000.0]));
    tab.click_on("#details-close");
    assert_eq!(tab.selected(), "");
}

#[test]
fn the_mouse_moves_and_zooms() {
    let mut tab = report_of(training);
    for (button, view) in [("all", [0.0, 400e3]), ("in", [100e3, 200e3]), ("work", [98e3, 104e3])] {
        tab.click_on(&format!("#zoom-{button}"));
        assert_eq!(tab.view(), view);
    }
    let [from, to] = [125_000, 105_000].map(|time| tab.point("stream 1", time));
    tab.drag(from, to);
    assert_eq!((tab.view(), tab.selected()), ([118e3, 104e3], String::new()));
    let point = tab.point("stream 1", 135_000);
    tab.mouse("mouseWheel", point, json!({ "deltaX": 0, "deltaY": -100, "modifiers": 2 }));
    tab.settle();
    assert_eq!(tab.view()[1], 65_520.0);
    tab.click(point);
    assert_eq!(tab.selected(), "relu");
}

#[test]
fn the_keys_move_and_select() {
    let mut tab = report_of(training);
    tab.click_on("#zoom-all");
    for (keys, view) in
        [("+ w", [150e3, 100e3]), ("d ArrowRight a", [170e3, 100e3]), ("g", [98e3, 104e3])]
    {
        tab.press(keys);
        assert_eq!(tab.view(), view, "{keys}");
    }
    for (keys, name, start) in [
        ("ArrowDown", "gemm", "170.000 us"),
        ("ArrowDown", "relu", "130.000 us"),
        ("ArrowLeft ArrowLeft", "gemm", "100.000 us"),
        ("Enter", "hipLaunchKernel", "97.000 us"),
        ("ArrowRight Enter", "relu", "130.000 us"),
    ] {
        tab.press(keys);
        assert_eq!((&*tab.selected(), &tab.details()["Start"]), (name, &json!(start)), "{keys}");
    }
    tab.press("Escape");
    assert_eq!(tab.selected(), "");
}

#[test]
fn the_search_finds_names_ranges_lines_and_marks() {
    let mut tab = report_of(training);
    tab.click_at("stream 1", 150_000);
    tab.press("/ G E m");
    assert_eq!(tab.text("#matches"), "2 found");
    assert_eq!([125_000, 138_000].map(|time| tab.colour_at("stream 1", time)[3]), [255, 51]);
    for (keys, count, start) in [
        ("Enter", "1 of 2", "100.000 us"),
        ("Enter", "2 of 2", "170.000 us"),
        ("Enter Shift+Enter", "2 of 2", "170.000 us"),
    ] {
        tab.press(keys);
        assert_eq!((&*tab.text("#matches"), &tab.details()["Start"]), (count, &json!(start)));
    }
    for (keys, count) in [("f o r w", 3), ("p y : 3", 6), ("( .", 0), ("e p o c h", 1)] {
        tab.press(&format!("Escape {keys}"));
        assert_eq!(tab.text("#matches"), format!("{count} found"), "{keys}");
    }
    tab.click_on("#match-next");
    assert_eq!(tab.selected(), "epoch 1");
}

#[test]
fn the_search_says_that_it_has_not_seen_all_of_a_long_name() {
    let name = format!("{0}zq{0}", "a".repeat(200));
    let mut tab = report_of(|trace| trace.kernel(&name, 100, 200, 300));
    tab.click_on("#search");
    tab.press("z q");
    assert_eq!(tab.text("#matches"), "0 found in what the page holds");
    tab.press("Escape a a Enter");
    assert_eq!(tab.text("#matches"), "1 of 1 in what the page holds");
}

#[test]
fn what_never_ended_has_no_end_and_does_not_outlive_its_process() {
    let mut tab = report_of(|trace| {
        trace.begin_range("open", 1000, true);
        trace.kernel("first", 2000, 3000, 40_000);
        trace.start_process(200, -1, "gfx90a");
        trace.kernel("later", 50_000, 60_000, 100_000);
        trace.end_process(true);
    });
    tab.click_on("#zoom-all");
    assert_eq!([30_000, 70_000].map(|time| tab.colour_at("ROCTx", time)[3]), [255, 0]);
    tab.click_at("ROCTx", 30_000);
    assert_eq!(tab.details(), json!({ "Start": "1.000 us", "State": "never ended" }));
}

#[test]
fn overlapping_work_has_rows_and_many_streams_share_their_queue() {
    let mut tab = report_of(|trace| {
        for index in 1..=200 {
            trace.stream = Some(0x40 * index);
            trace.kernel("k", 100 * index, 100 * index + 20, 100 * index + 150);
        }
    });
    assert_eq!(tab.texts("#lanes .label")[95..], ["stream 96", "queue 1", "", "HIP"]);
    assert_eq!(tab.text("#limits"), "");
}

#[test]
fn it_fits_a_narrow_window_and_follows_the_dark_theme() {
    let mut tab = report_of(training);
    tab.resize(360, 1600);
    tab.click_at("stream 1", 135_000);
    assert_eq!(tab.selected(), "relu");
    assert_eq!(tab.eval("document.body.parentNode.scrollWidth <= innerWidth"), true);
    let light = tab.colour_at("GPU 0 busy", 115_000);
    let dark = json!({ "features": [{ "name": "prefers-color-scheme", "value": "dark" }] });
    tab.call("Emulation.setEmulatedMedia", dark);
    tab.settle();
    assert!(tab.colour_at("GPU 0 busy", 115_000)[0] > light[0] + 30);
}

#[test]
fn a_recorded_kernel_has_its_registers_and_its_launch() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(here("data/layout-3"), folder.path("out")).unwrap();
    folder.run("report out").exits(0);
    let mut tab = Tab::open(&folder.path("report.html"));
    tab.click_on("#search");
    tab.press("a d a m Enter");
    let details = tab.details();
    let expected =
        ["4096 × 1 × 1 work-items", "4 VGPR, 4 AGPR, 16 SGPR", "backward", "null stream"];
    assert_eq!(["Grid", "Registers", "Range", "Stream"].map(|it| details[it].clone()), expected);
    tab.click_on("#details button");
    assert_eq!(
        [tab.selected().into(), tab.details()["Line"].take()],
        ["hipLaunchKernel".into(), details["Line"].clone()]
    );
    assert!(tab.text("#details button").starts_with("adam_update(float*) at"));
}
