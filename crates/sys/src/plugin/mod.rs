//! Blocks and devices in a shared object, as `include/tactum.h` describes them.
//!
//! Their code runs inside this process, so naming one is trusting it, as with any program.

mod instance;

use std::ffi::{CStr, c_char, c_int};
use std::path::Path;

pub use instance::{Call, Instance};

use crate::library::Library;

pub const INTERFACE: u32 = 1;
/// The most types in a library, and entries in each list.
pub const LIST_LIMIT: usize = 1024;

#[repr(C)]
struct RawLibrary {
    interface: u32,
    count: u32,
    types: *const RawType,
}

type RawFunction = unsafe extern "C" fn(*mut Call) -> c_int;

#[repr(C)]
struct RawType {
    name: *const c_char,
    summary: *const c_char,
    flags: u32,
    state_size: usize,
    inputs: *const RawSignal,
    outputs: *const RawSignal,
    parameters: *const RawParameter,
    functions: [Option<RawFunction>; 9],
}

#[repr(C)]
struct RawSignal {
    name: *const c_char,
    scalar_type: u32,
    length: u32,
    safe: f64,
}

#[repr(C)]
struct RawParameter {
    name: *const c_char,
    numbers: [f64; 3],
    unit: *const c_char,
}

/// In the header's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Check,
    Open,
    Close,
    Reset,
    Step,
    Update,
    Read,
    Write,
    Wake,
}

#[derive(Debug)]
pub struct Type {
    pub name: String,
    pub summary: String,
    pub flags: u32,
    state_size: usize,
    inputs: Vec<Signal>,
    outputs: Vec<Signal>,
    parameters: Vec<Parameter>,
    functions: [Option<RawFunction>; 9],
}

#[derive(Debug)]
pub struct Signal {
    pub name: String,
    /// As the header numbers them.
    pub scalar_type: u32,
    pub length: usize,
    pub safe: f64,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub preset: f64,
    pub minimum: f64,
    pub maximum: f64,
    pub unit: String,
}

#[derive(Debug)]
pub enum LoadError {
    /// With the dynamic linker's words.
    Unloadable(String),
    NoPlugin,
    Interface(u32),
    /// No types, too many, or a list without an end.
    Malformed,
}

impl Type {
    pub fn has(&self, function: Function) -> bool {
        self.functions[function as usize].is_some()
    }

    pub fn state_size(&self) -> usize {
        self.state_size
    }

    pub fn inputs(&self) -> &[Signal] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[Signal] {
        &self.outputs
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }
}

/// Binds all symbols now. The library stays loaded, and its symbols stay its own.
pub fn load(file: &Path) -> Result<Vec<Type>, LoadError> {
    let library = Library::open(file, libc::RTLD_LOCAL).map_err(LoadError::Unloadable)?;
    let plugin = library.symbol("tactum_plugin").ok_or(LoadError::NoPlugin)?;
    // SAFETY: in every version of the interface, that symbol begins with the version.
    match unsafe { plugin.cast::<u32>().read() } {
        INTERFACE => {}
        other => return Err(LoadError::Interface(other)),
    }
    // SAFETY: the version says that it has this layout.
    let RawLibrary { count, types, .. } = unsafe { plugin.cast::<RawLibrary>().read() };
    if types.is_null() || !(1..=LIST_LIMIT).contains(&(count as usize)) {
        return Err(LoadError::Malformed);
    }
    // SAFETY: the header's macro counts the array.
    unsafe { std::slice::from_raw_parts(types, count as usize) }.iter().map(describe).collect()
}

fn describe(raw: &RawType) -> Result<Type, LoadError> {
    let signal = |raw: &RawSignal| {
        let (scalar_type, length) = (raw.scalar_type, raw.length.max(1) as usize);
        Some(Signal { name: text(raw.name)?, scalar_type, length, safe: raw.safe })
    };
    let parameter = |raw: &RawParameter| {
        let ([preset, minimum, maximum], name) = (raw.numbers, text(raw.name)?);
        Some(Parameter { name, preset, minimum, maximum, unit: text(raw.unit).unwrap_or_default() })
    };
    Ok(Type {
        name: text(raw.name).unwrap_or_default(),
        summary: text(raw.summary).unwrap_or_default(),
        flags: raw.flags,
        state_size: raw.state_size,
        inputs: list(raw.inputs, signal)?,
        outputs: list(raw.outputs, signal)?,
        parameters: list(raw.parameters, parameter)?,
        functions: raw.functions,
    })
}

/// Of a list in the library, up to the entry for which `read` gives `None`.
fn list<R, T>(first: *const R, read: impl Fn(&R) -> Option<T>) -> Result<Vec<T>, LoadError> {
    let indices = (0..=LIST_LIMIT).take_while(|_| !first.is_null());
    // SAFETY: the interface ends each list with an entry without a name, and none is read after it.
    let entries: Vec<_> = indices.map_while(|at| read(unsafe { &*first.add(at) })).collect();
    if entries.len() > LIST_LIMIT { Err(LoadError::Malformed) } else { Ok(entries) }
}

/// Of a pointer that the library gave.
fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: the interface has these be C strings or null.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into())
}
