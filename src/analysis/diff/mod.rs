//! Compares the summaries of captures.

mod build_marks;
pub mod compare;
pub mod input;
pub mod matching;
mod noise;
pub mod rules;
pub mod warning;
