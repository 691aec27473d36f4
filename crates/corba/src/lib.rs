//! Real-time CORBA.
