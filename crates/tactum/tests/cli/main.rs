//! The command, used from outside as its users do.

mod bad_input;
mod causes;
mod channel_access;
mod control;
mod convert;
mod guest;
mod host_setup;
mod ioc;
mod latency;
mod namespace;
mod orb_tools;
mod pins;
mod powerlink_analyze;
mod powerlink_check;
mod powerlink_library;
mod powerlink_operate;
mod powerlink_peer;
mod powerlink_run;
mod qualify;
mod results;
mod serving;
mod support;
mod tsn;
mod tsn_check;
mod tsn_peer;
mod tune;
