//! Results as HTML, terminal text, JUnit XML and CSV.
