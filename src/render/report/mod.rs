//! One HTML page that needs no network.

pub mod charts;
pub mod page;
pub mod series;
pub mod timeline;
