//! Sequences of runs: qualify, latency and the search for the shortest cycle.
