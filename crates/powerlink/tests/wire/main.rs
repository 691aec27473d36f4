//! The frames, against Wireshark's dissector and against themselves.

mod fields;
mod properties;
mod tshark;
