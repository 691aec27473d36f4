//! One use of a type from a shared object.

use std::ffi::{CString, c_char, c_void};
use std::os::fd::BorrowedFd;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use super::{Function, Signal, Type, text};

/// The header's `tactum_call`.
#[repr(C)]
pub struct Call {
    state: *mut c_void,
    inputs: *const f64,
    outputs: *mut f64,
    parameters: *const f64,
    options: *const c_char,
    message: *const c_char,
    pub period: f64,
    pub time: f64,
    pub armed: i32,
    pub paces: i32,
    descriptor: i32,
    pub lost: u32,
    pub now_ns: i64,
    pub timestamp_ns: i64,
    pub wake_at_ns: i64,
}

/// Aligned for any C type, vectors included.
#[derive(Clone)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Dropping it closes it, if it was opened.
pub struct Instance {
    pub call: Call,
    kind: Arc<Type>,
    state: Vec<Line>,
    inputs: Vec<f64>,
    outputs: Vec<f64>,
    parameters: Vec<f64>,
    options: CString,
    opened: bool,
}

// SAFETY: the interface has one thread open an instance and another run it, never two at once.
unsafe impl Send for Instance {}

impl Instance {
    pub fn new(kind: Arc<Type>, options: &str, period: f64) -> Self {
        let invalid = |signals: &[Signal]| vec![f64::NAN; signals.iter().map(|s| s.length).sum()];
        let call = Call {
            state: null_mut(),
            inputs: null(),
            outputs: null_mut(),
            parameters: null(),
            options: null(),
            message: null(),
            period,
            time: 0.0,
            armed: 0,
            paces: 0,
            descriptor: -1,
            lost: 0,
            now_ns: 0,
            timestamp_ns: 0,
            wake_at_ns: 0,
        };
        Self {
            call,
            state: vec![Line([0; 64]); kind.state_size.div_ceil(size_of::<Line>())],
            inputs: invalid(&kind.inputs),
            outputs: invalid(&kind.outputs),
            parameters: vec![0.0; kind.parameters.len()],
            options: CString::new(options.replace('\0', "")).expect("no NUL is left"),
            opened: false,
            kind,
        }
    }

    pub fn inputs(&mut self) -> &mut [f64] {
        &mut self.inputs
    }

    pub fn outputs(&mut self) -> &mut [f64] {
        &mut self.outputs
    }

    pub fn parameters(&mut self) -> &mut [f64] {
        &mut self.parameters
    }

    /// What the function returns, or 0 if the type has none.
    #[inline]
    pub fn run(&mut self, function: Function) -> i32 {
        let Some(raw) = self.kind.functions[function as usize] else { return 0 };
        self.call.state = self.state.as_mut_ptr().cast();
        self.call.inputs = self.inputs.as_ptr();
        self.call.outputs = self.outputs.as_mut_ptr();
        self.call.parameters = self.parameters.as_ptr();
        self.call.options = self.options.as_ptr();
        // SAFETY: each array has the size that the type asked for, and the library is trusted.
        unsafe { raw(&raw mut self.call) }
    }

    /// The error is the library's reason for refusing the parameters.
    pub fn check(&mut self) -> Result<(), String> {
        self.ask(Function::Check)
    }

    pub fn open(&mut self) -> Result<(), String> {
        self.ask(Function::Open).inspect(|()| self.opened = true)
    }

    fn ask(&mut self, function: Function) -> Result<(), String> {
        self.call.message = null();
        match self.run(function) {
            0 => Ok(()),
            code => Err(text(self.call.message).unwrap_or(format!("it returned {code}"))),
        }
    }

    /// What `open` gave to wait on.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        let descriptor = self.call.descriptor;
        // SAFETY: the interface keeps it open until `close`, which runs only when `self` is dropped.
        (self.opened && descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.opened {
            self.run(Function::Close);
        }
    }
}
