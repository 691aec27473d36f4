//! The mathematics behind the linear blocks: filter design, discretisation and stability.

pub mod matrix;
pub mod poles;
pub mod section;
