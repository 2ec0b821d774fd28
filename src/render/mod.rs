//! Turns the results of analyses into text and files.

pub mod advice;
pub mod check;
pub mod diff;
pub mod export;
mod fields;
pub mod hang;
pub mod listing;
pub mod memory;
mod origin;
pub mod report;
pub mod sdk;
pub mod stats;
pub mod table;
