//! The report, in a browser.

mod browser;
mod charts;
mod findings;
mod timeline;

use std::fs;

use serde_json::{Value, json};

use self::browser::{Point, Tab};
use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, here};

/// Runs a script in the report, and returns the JSON that it replaces the page with.
pub fn probe(folder: &Folder, script: &str) -> Value {
    let mut tab = Tab::open(&folder.path("report.html"));
    tab.eval(&fs::read_to_string(here(script)).unwrap());
    serde_json::from_str(tab.eval("document.body.textContent").as_str().unwrap()).unwrap()
}

fn report_of(fill: impl FnOnce(&mut Builder)) -> Tab {
    let folder = Folder::with(fill);
    folder.run("report out").exits(0);
    Tab::open(&folder.path("report.html"))
}

fn awkward() -> String {
    AWKWARD.replace('\n', "\\n").replace('\u{1b}', "\\u{1b}")
}

fn nanoseconds(time: &str) -> f64 {
    let (number, unit) = time.split_once(' ').unwrap();
    let power = ["ns", "us", "ms", "s"].iter().position(|it| *it == unit).unwrap();
    (number.parse::<f64>().unwrap() * 1e3_f64.powi(power as i32)).round()
}

impl Tab {
    /// The start and the length of the time in view.
    fn view(&mut self) -> [f64; 2] {
        let view = self.text("#view");
        let (length, start) = view.split_once(" from ").unwrap();
        [start, length].map(nanoseconds)
    }

    /// A time in the first lane with this label, or in the first chart whose title has these words.
    fn point(&mut self, line: &str, time: u64) -> Point {
        let lines = "[...document.querySelectorAll('#lanes .label, #charts .heading')]";
        let found = format!("{lines}.find(it => it.innerText.includes({line:?}))");
        let line = format!("(it => it.className === 'label' ? it : it.nextSibling)({found})");
        let ([_, top, _, height], [start, length]) = (self.rectangle(&line), self.view());
        let [left, _, width, _] = self.rectangle("document.getElementById('axis')");
        [left + width * (time as f64 - start) / length, top + height / 2.0]
    }

    fn click_at(&mut self, line: &str, time: u64) {
        let point = self.point(line, time);
        self.click(point);
    }

    fn tip_at(&mut self, line: &str, time: u64) -> String {
        let point = self.point(line, time);
        self.hover(point);
        self.text("#tip")
    }

    /// The red, green, blue and opacity of what is drawn there.
    fn colour_at(&mut self, line: &str, time: u64) -> [u8; 4] {
        let [x, y] = self.point(line, time);
        let script = format!(
            "{{ const canvas = document.elementFromPoint({x}, {y}), box = canvas.getBoundingClientRect();
            [...canvas.getContext('2d').getImageData({x} - box.x, {y} - box.y, 1, 1).data] }}"
        );
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    fn selected(&mut self) -> String {
        self.text("#details > code")
    }

    fn details(&mut self) -> Value {
        self.texts("#details dt").into_iter().zip(self.texts("#details dd")).collect()
    }
}

#[test]
fn the_page_has_the_verdicts_and_names_stay_text() {
    let folder = Folder::new();
    for (name, duration) in [("base", 400_000), ("out", 900_000)] {
        folder.capture(name, |trace| {
            trace.notice(AWKWARD, name == "out", AWKWARD);
            trace.name_thread(AWKWARD);
            trace.counter_names("dispatch", &[AWKWARD]);
            trace.counter_names("sample", &[AWKWARD]);
            trace.counted_kernel(AWKWARD, [10, 100_000, 100_000 + duration], 1, &[3.0]);
            trace.sample(10, &[1.0]);
            trace.range(AWKWARD, 0, 50);
        });
    }
    folder.run("report out --baseline base -o report.html").exits(0);
    let (mut tab, name) = (Tab::open(&folder.path("report.html")), awkward());
    assert_eq!(
        tab.text("#verdict"),
        "2 regressions against the baseline, in what was recorded. The trace is lossy."
    );
    assert_eq!(tab.tip_at("queue 1", 500_000), format!("{name}\n900.00 us at 100.0 us"));
    tab.click_at("queue 1", 500_000);
    assert_eq!([tab.selected().into(), tab.details()["Range"].take()], [json!(name), json!(name)]);
    for selector in ["th code", "#lanes .heading", "#charts .heading", "figcaption"] {
        assert!(tab.text(selector).contains(&name), "{selector}");
    }
    assert_eq!(tab.eval("document.querySelectorAll('[src], [href]').length"), 0);
    assert_eq!(tab.eval("document.scripts.length"), 2);
}

#[test]
fn the_page_stays_small_whatever_the_trace() {
    let folder = Folder::with(|trace| {
        trace.counter_names("dispatch", &["<"; 40]);
        for index in 0..21_000_u64 {
            (trace.tid, trace.queue) = (index as u32 % 135, index as u32 % 135);
            let name =
                format!("{}{}", index % 3000, "<".repeat(if index < 3000 { 400 } else { 0 }));
            let (launched, counters) = (index * 100_000_000_007, [index as f64 / 7e20; 40]);
            let times = [launched, launched + 10_000_000_000_001, launched + 20_000_000_000_003];
            let counters = if index % 50 == 0 { &counters[..] } else { &[] };
            trace.counted_kernel(name, times, index as u32, counters);
        }
    });
    folder.run("report out --baseline out").exits(0);
    let page = fs::read_to_string(folder.path("report.html")).unwrap();
    assert!(page.len() < 5_000_000, "{} bytes", page.len());
    for remark in ["are joined", "are not drawn", "details did not fit", "charts did not fit"] {
        assert!(page.contains(remark), "{remark}");
    }
}

#[test]
fn a_kernel_that_never_finished_comes_first_even_if_it_is_the_only_one() {
    let mut tab = report_of(|trace| {
        let id = trace.call("hipLaunchKernel", 1000, Some(2000));
        trace.unfinished(id, AWKWARD, 1_000_000);
    });
    assert_eq!(tab.text("#verdict"), "The trace is unfinished.");
    assert_eq!(tab.texts("th code")[0], awkward());
    assert_eq!(tab.tip_at("queue 1", 1500), awkward() + "\nnever finished; due at 1.000 us");
    tab.click_at("HIP", 1500);
    assert_eq!(tab.text("#details button"), awkward() + " at 1.000 us");
}
