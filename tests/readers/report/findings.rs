use super::browser::Tab;
use super::{awkward, report_of};
use crate::builder::Builder;
use crate::support::{AWKWARD, Folder};

/// Each round takes 100 us. The host waits for each kernel, and once comes back especially late.
fn waiting(trace: &mut Builder, rounds: u64, costliest: u64) {
    trace.range(AWKWARD, 1, 100_000 * (rounds + 1));
    for round in 0..rounds {
        let (time, length) =
            (100_000 * (round + 1), if round == costliest { 10_000 } else { 70_000 });
        let id = trace.call("hipLaunchKernel", time, Some(time + 1000));
        trace.kernel_of_call(id, "step", [time + 2000, time + length], 256, &[]);
        trace.call("hipDeviceSynchronize", time + 3000, Some(time + 95_000));
    }
}

/// Clicks each place of each finding, and compares what is then selected with what `analyze` says.
fn jump_to_each_place(folder: &Folder) -> Tab {
    let advice = folder.run("analyze out --format json").json();
    folder.run("report out").exits(0);
    let mut tab = Tab::open(&folder.path("report.html"));
    tab.resize(1200, 500);
    let findings = advice["findings"].as_array().unwrap();
    let rules = (1..).zip(findings).map(|(n, it)| format!("{n}. {}", it["rule"].as_str().unwrap()));
    assert_eq!(tab.texts(".finding h3 b"), Vec::from_iter(rules));
    assert!(tab.text(".finding h3 b").contains("frequent-sync"));
    let places = findings.iter().flat_map(|finding| finding["places"].as_array().unwrap());
    for (index, place) in places.enumerate() {
        tab.click_on(&format!("#jump-{index}"));
        let (time, [start, length]) = (place["time_ns"].as_f64().unwrap(), tab.view());
        assert!((start..start + length).contains(&time) && length < 5e6, "{start} {length}");
        assert_eq!(tab.selected(), place["name"]);
        assert_eq!(super::nanoseconds(tab.details()["Start"].as_str().unwrap()), time);
        assert!((0.0..200.0).contains(&tab.rectangle("document.getElementById('lanes')")[1]));
    }
    tab
}

#[test]
fn the_page_leads_with_the_findings_and_each_jumps_to_its_place() {
    let mut tab = jump_to_each_place(&Folder::with(|trace| waiting(trace, 200, 150)));
    assert_eq!(tab.texts("h2")[0], "Findings");
    assert!(tab.text(".finding code").contains(&awkward()));
    assert_eq!(tab.texts("#findings tbody td")[..4], ["19.97 ms", "67.8%", "0.0%", "32.2%"]);
}

#[test]
fn a_finding_has_its_details_where_all_around_is_joined() {
    let mut tab = jump_to_each_place(&Folder::with(|trace| waiting(trace, 30_000, 22_000)));
    assert!(tab.text("#limits").contains("are joined"));
    tab.resize(1200, 1600);
    tab.click_on("#jump-0");
    tab.click_at("queue 1", 2_200_250_000);
    assert_eq!(tab.text("#details button"), "hipLaunchKernel at 2.200200000 s");
    let busy = [2_200_250_000, 2_200_285_000].map(|time| tab.tip_at("busy", time));
    assert!(busy[0].starts_with("100% at") && busy[1].starts_with("0% at"), "{busy:?}");

    tab.press("g");
    tab.click_at("queue 1", 800_000_000);
    assert!(
        tab.selected().ends_with(" × step") && tab.text("#details").contains("only in summary")
    );
    for moment in [0.01e9, 1.5e9, 2.2e9, 0.01e9] {
        tab.click_on("#zoom-stretch");
        let [start, length] = tab.view();
        assert!((start..start + length).contains(&moment) && length < 0.2e9, "{start} {length}");
    }
    tab.press("/ s t e p");
    assert_eq!(tab.text("#matches"), "30000 found in what the page holds");
}

#[test]
fn without_findings_it_says_so_and_names_the_rules_that_lacked_their_input() {
    let mut tab = report_of(|trace| trace.kernel_of_call(1, "k", [100, 200], 1, &[]));
    assert_eq!(tab.text("#all-clear"), "No findings.");
    let remarks = tab.text("#findings .remark");
    assert!(remarks.contains("Not checked for") && remarks.contains("--hip-trace"), "{remarks}");
}
