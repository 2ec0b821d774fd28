//! The rules about copies and allocations.
