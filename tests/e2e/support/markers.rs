//! What `markers.c balanced` must leave in a trace, whichever library it called.

use super::{Run, Trace};

#[track_caller]
pub fn assert_balanced_markers(run: &Run, trace: &Trace) {
    let main = run.printed_once("main").number("tid");
    let worker = run.printed_once("worker").number("tid");
    assert_eq!(run.printed_once("main").text("levels"), "0,1,1,0");

    let begins = trace.named("roctx_begin");
    let markers = trace.events.iter().filter(|event| event.name.starts_with("roctx_"));
    let seen: Vec<_> = markers
        .map(|event| {
            let named = match event.name.as_str() {
                "roctx_end" => {
                    begins.iter().find(|b| b.number("range_id") == event.number("range_id"))
                }
                _ => Some(&event),
            };
            let message = named.map_or("(no such range)", |named| named.text("message"));
            (&event.name["roctx_".len()..], message, event.number("thread_id"))
        })
        .collect();
    let expected = [
        ("begin", "outer", main),
        ("begin", "handed over", main),
        ("begin", "inner \"quoted\"", main),
        ("mark", "halfway", main),
        ("begin", "worker", worker),
        ("end", "handed over", worker),
        ("end", "worker", worker),
        ("end", "inner \"quoted\"", main),
        ("end", "outer", main),
    ];
    assert_eq!(seen, expected);
    assert_eq!(begins.iter().map(|begin| begin.number("nested")).collect::<Vec<_>>(), [1, 0, 1, 1]);
    assert_eq!((trace.count("roctx_events"), trace.count("unbalanced_ranges")), (9, 0));
}
