//! Compares the summaries of captures.

pub mod compare;
pub mod input;
pub mod noise;
pub mod rules;
pub mod warning;
