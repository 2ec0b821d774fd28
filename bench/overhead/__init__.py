"""Measures what tracing costs, for rocprof-rs and its peers in one run. See scripts/bench."""
