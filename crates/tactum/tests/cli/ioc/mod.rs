//! `tactum ioc`

mod differential;
mod pair;
mod random;
mod running;
