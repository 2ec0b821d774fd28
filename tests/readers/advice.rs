//! `analyze` on traces whose times are known.
