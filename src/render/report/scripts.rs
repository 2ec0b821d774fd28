//! The page's scripts. They are modules that are joined here, because a page in one file cannot import.

macro_rules! sources {
    ($($name:literal),*) => { &[$(include_str!(concat!("scripts/", $name, ".js"))),*] };
}

/// Each module comes after those that it imports.
pub const TIMELINE: &[&str] = sources!(
    "dom",
    "format",
    "model",
    "view",
    "layout",
    "draw-lanes",
    "draw-charts",
    "draw",
    "details",
    "navigate",
    "search",
    "pointer",
    "keys",
    "timeline"
);
pub const FLAME: &[&str] = sources!("dom", "format", "flame");

/// The modules then share one scope, so their names must differ, and an import must take one line.
pub fn joined(modules: &[&str]) -> String {
    let lines = modules.iter().flat_map(|module| module.split_inclusive('\n'));
    lines.filter(|line| !line.starts_with("import ")).collect()
}
