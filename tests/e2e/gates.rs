//! The gates of `diff` on real changes to a program.
