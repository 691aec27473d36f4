//! A receive workload: a shared object with RTC-Testbench's interface.
//!
//! Its code runs inside this process, so naming one is trusting it, as with any program.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

/// A shared object that is never unloaded.
pub(crate) struct Library(*mut c_void);

impl Library {
    /// Binds all its symbols now. `scope` is `RTLD_GLOBAL` or `RTLD_LOCAL`.
    pub(crate) fn open(file: &Path, scope: c_int) -> Result<Self, String> {
        // A bare name is otherwise sought only in the system's folders.
        let file = if file.is_file() { &Path::new(".").join(file) } else { file };
        let name = CString::new(file.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: `name` is a C string. The library's constructors are trusted.
        let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | scope) };
        if library.is_null() {
            // SAFETY: after a failure `dlerror` gives a C string, which is copied at once.
            return Err(unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().into());
        }
        Ok(Self(library))
    }

    pub(crate) fn symbol(&self, name: &str) -> Option<*mut c_void> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is never closed, and the name is a C string.
        Some(unsafe { libc::dlsym(self.0, name.as_ptr()) }).filter(|at| !at.is_null())
    }
}

#[repr(C)]
struct RawInstance {
    id: c_int,
    cpu: c_int,
    private: *mut c_void,
}

type Function = unsafe extern "C" fn(*mut RawInstance, c_int, *mut *mut c_char) -> c_int;
type Teardown = unsafe extern "C" fn(*mut RawInstance);

/// The functions to call, and their arguments, which are split at spaces.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calls<'a> {
    pub setup: Option<&'a str>,
    pub setup_arguments: Option<&'a str>,
    pub run: &'a str,
    pub arguments: Option<&'a str>,
    pub teardown: Option<&'a str>,
}

/// One thread's use of a workload. Dropping it tears it down; the library stays loaded.
pub struct Instance {
    raw: Box<RawInstance>,
    run: Function,
    teardown: Option<Teardown>,
    arguments: Arguments,
    /// The setup function may have kept pointers to these.
    setup_arguments: Arguments,
}

// SAFETY: the interface has one thread set an instance up and another run it, never two at once.
unsafe impl Send for Instance {}

impl Instance {
    /// Loads the library, binding all its symbols now, and calls its setup function.
    pub fn set_up(file: &Path, calls: Calls, id: usize, cpu: usize) -> Result<Self, String> {
        let library = Library::open(file, libc::RTLD_GLOBAL)?;
        let symbol =
            |name: &str| library.symbol(name).ok_or(format!("it has no function {name:?}"));
        // SAFETY: the scenario says that these symbols are functions of the interface.
        let function = |at| unsafe { std::mem::transmute::<*mut c_void, Function>(at) };
        // SAFETY: likewise.
        let procedure = |at| unsafe { std::mem::transmute::<*mut c_void, Teardown>(at) };
        let setup = calls.setup.map(symbol).transpose()?.map(function);
        let teardown = calls.teardown.map(symbol).transpose()?.map(procedure);
        let mut instance = Self {
            raw: Box::new(RawInstance { id: id as c_int, cpu: cpu as c_int, private: null_mut() }),
            run: function(symbol(calls.run)?),
            teardown: None,
            arguments: Arguments::new(calls.arguments),
            setup_arguments: Arguments::new(calls.setup_arguments),
        };
        // RTC-Testbench's own example counts on a large block being zero, and loops forever if not.
        let call = |setup| instance.setup_arguments.call(setup, &mut instance.raw);
        match crate::memory::with_clean_heap(|| setup.map_or(0, call)) {
            0 => instance.teardown = teardown,
            code => return Err(format!("its setup function returned {code}")),
        }
        Ok(instance)
    }

    /// Whether the workload reports success.
    pub fn run(&mut self) -> bool {
        self.arguments.call(self.run, &mut self.raw) == 0
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(teardown) = self.teardown {
            // SAFETY: the instance was set up, and is not used again.
            unsafe { teardown(&raw mut *self.raw) };
        }
    }
}

struct Arguments {
    _words: Vec<Vec<u8>>,
    /// Into the words, and a null pointer last.
    pointers: Vec<*mut c_char>,
}

impl Arguments {
    fn new(line: Option<&str>) -> Self {
        let words =
            line.into_iter().flat_map(|line| ["Workload"].into_iter().chain(line.split(' ')));
        let mut words: Vec<_> = words
            .filter(|word| !word.is_empty())
            .map(|word| [word.as_bytes(), &[0]].concat())
            .collect();
        let pointers = words.iter_mut().map(|word| word.as_mut_ptr().cast()).chain([null_mut()]);
        Self { pointers: pointers.collect(), _words: words }
    }

    fn call(&mut self, function: Function, instance: &mut RawInstance) -> c_int {
        // SAFETY: the pointers lead to as many C strings as the count says, which `self` owns.
        unsafe { function(instance, self.pointers.len() as c_int - 1, self.pointers.as_mut_ptr()) }
    }
}
