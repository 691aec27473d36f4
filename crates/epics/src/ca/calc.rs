//! Refuses every CALC in an access file, for want of the language.

pub const INPUTS: usize = 12;
pub type Program = [u64; 1];

#[expect(dead_code, reason = "no expression compiles")]
pub trait Variables {
    fn word(&self, index: usize) -> u64;
    fn input(&self, index: usize) -> f64;
    fn store(&mut self, index: usize, value: f64);
}

#[derive(Default)]
pub struct Machine {}

impl Machine {
    pub fn evaluate(&mut self, _: &mut impl Variables, _: f64) -> Option<f64> {
        None
    }
}

pub fn compile(_: &[u8]) -> Result<Program, &'static str> {
    Err("expressions are not supported")
}
