//! Compares the summaries of captures.

mod build_marks;
pub mod compare;
pub mod counts;
pub mod figures;
mod findings;
pub mod input;
pub mod matching;
mod noise;
pub mod rules;
mod text_file;
pub mod warning;
