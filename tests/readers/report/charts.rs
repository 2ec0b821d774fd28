use super::report_of;

#[test]
fn the_charts_follow_the_zoom() {
    let mut tab = report_of(|trace| {
        trace.counter_names("sample", &["LEVEL"]);
        trace.counter_names("dispatch", &["WAVES"]);
        let early = trace.allocate("device", 3072, 10_000);
        trace.free(early, 50_000);
        trace.allocate("device", 1024, 150_000);
        trace.allocate("pinned", 64, 20_000);
        for (time, value) in [(10_000, 90.0), (60_000, 7.0), (180_000, 5.0), (400_000, 1.0)] {
            trace.sample(time, &[value]);
        }
        trace.counted_kernel("a", [90_000, 100_000, 130_000], 1, &[4.0]);
        trace.counted_kernel("b", [95_000, 170_000, 200_000], 1, &[8.0]);
    });
    let titles = [
        "GPU 0 busy",
        "Memory in use, GPU 0: peak of 3.00 KiB at 10.00 us",
        "Memory in use, Pinned host memory: peak of 64 B at 20.00 us",
        "WAVES per kernel, GPU 0",
        "LEVEL, GPU 0",
    ];
    assert_eq!(tab.texts("#charts .heading"), titles);
    let scales = ["100%\n0%", "1.00 KiB\n0 B", "64 B\n0 B", "8\n0", "7\n0"];
    assert_eq!(tab.texts("#charts .label"), scales);
    for (chart, time, value) in [
        ("busy", 115_000, "100%"),
        ("busy", 155_000, "0%"),
        ("Memory", 145_000, "0 B"),
        ("Memory", 155_000, "1.00 KiB"),
        ("WAVES", 115_000, "4"),
        ("LEVEL", 185_000, "5"),
    ] {
        assert_eq!(tab.tip_at(chart, time).split(" at ").next(), Some(value), "{chart}");
    }
    assert_eq!([145_000, 155_000].map(|time| tab.colour_at("Memory", time)[3] > 0), [false, true]);

    tab.click_on("#zoom-all");
    let scales = tab.texts("#charts .label");
    assert_eq!([&scales[1], &scales[4]], ["3.00 KiB\n0 B", "90\n0"]);
    assert_eq!([30_000, 155_000].map(|time| tab.colour_at("Memory", time)[3] > 0), [true, false]);
    assert_eq!(tab.colour_at("Memory", 10_000), [0xb3, 0x26, 0x1e, 255]);
}
