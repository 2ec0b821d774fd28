use serde_json::{Value, json};

use super::with_double;
use crate::support::Rocprof;

fn list(flags: &[&str]) -> String {
    with_double(Rocprof::bare())
        .args(["--virtual-gpu", "--virtual-gpus=2"])
        .args(flags)
        .run()
        .stdout
}

#[test]
fn the_table_has_one_line_for_each_counter() {
    let table = list(&["-L"]);
    let lines: Vec<_> = table.lines().collect();
    assert_eq!(lines.len(), 10);
    assert_eq!(lines[0], "GPU 0 (gfx90a, Test double, virtual): 7 counters");
    assert_eq!(lines[3], "FETCH_SIZE     -      Kilobytes read. [= reduce(TCC_HIT,sum)/16]");
    assert_eq!(lines[8], "TCC_HIT        TCC    Cache hits, \"per channel\".");
    assert!(lines[9].ends_with("the same counters as GPU 0"));
}

#[test]
fn json_has_the_basic_or_the_derived_counters_of_each_gpu() {
    let counters = |flag| {
        let listing: Value = serde_json::from_str(&list(&[flag, "--json"])).unwrap();
        assert_eq!(
            (&listing["simulated"], &listing["gpus"][1]["index"]),
            (&json!(true), &json!(1))
        );
        listing["gpus"][1]["counters"].as_array().unwrap().clone()
    };
    let (basic, derived) = (counters("--list-basic"), counters("--list-derived"));
    assert_eq!((basic.len(), derived.len(), counters("--list-counters").len()), (5, 2, 7));
    let description = "Cache hits,\n\"per channel\".";
    let expected =
        json!({"name": "TCC_HIT", "block": "TCC", "description": description, "expression": ""});
    assert_eq!(basic[4], expected);
    assert_eq!(derived[1]["expression"], "reduce(TCC_HIT,sum)/16");
}
