//! Charts as inline SVG and HTML, which need no script.

use crate::util::format::{clipped, duration, markup, number};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;

/// An area chart of `(time, value)` from 0 to `end`, whose axis reaches at least `top`.
pub fn over_time(title: &str, points: &[(f64, f64)], end: u64, top: f64, unit: &str) -> String {
    let (low, high) = points
        .iter()
        .fold((0.0_f64, top), |(low, high), &(_, value)| (low.min(value), high.max(value)));
    let x = |time: f64| (WIDTH * time / end.max(1) as f64).min(WIDTH);
    let y = |value: f64| {
        if high > low && (high - low).is_finite() {
            HEIGHT * ((high - value) / (high - low))
        } else {
            HEIGHT
        }
    };
    let mut corners: Vec<_> =
        points.iter().map(|&(time, value)| format!("{:.1},{:.0}", x(time), y(value))).collect();
    corners.dedup();
    let line = corners.join(" ");
    let [first, last] =
        [points.first(), points.last()].map(|point| x(point.map_or(0.0, |point| point.0)));
    let (title, floor) = (markup(&clipped(title, 100)), y(0.0));
    let ticks: String = (0..=4)
        .map(|quarter| format!("<span>{}</span>", duration(end as f64 * f64::from(quarter) / 4.0)))
        .collect();
    format!(
        "<figure><figcaption>{title}</figcaption><div class=plot><div class=scale><span>{}{unit}</span><span>{}{unit}</span></div>\
         <svg viewBox='0 0 {WIDTH} {HEIGHT}' preserveAspectRatio=none role=img aria-label='{title}'>\
         <polygon points='{first:.1},{floor:.0} {line} {last:.1},{floor:.0}'/></svg><div class=ticks>{ticks}</div></div></figure>",
        number(high),
        number(low),
    )
}

/// A bar for each name and value.
pub fn bars(title: &str, values: &[(&str, f64)]) -> String {
    let top = values.iter().fold(f64::MIN_POSITIVE, |top, (_, value)| top.max(value.abs()));
    let bar = |&(name, value): &(&str, f64)| {
        let (name, width) = (markup(&clipped(name, 100)), 100.0 * (value.abs() / top));
        format!(
            "<code title='{name}'>{name}</code><span><i style='width:{width:.1}%'></i></span><b>{}</b>",
            number(value)
        )
    };
    let (title, rows) = (markup(&clipped(title, 100)), values.iter().map(bar).collect::<String>());
    format!("<figure><figcaption>{title}</figcaption><div class=bars>{rows}</div></figure>")
}
