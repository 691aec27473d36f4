//! What needs no device: names, the loopback, and converters and registers in a made-up tree. Real
//! devices are tested in the guest, with the command line.

mod converters;
mod loopback;
mod names;
mod registers;

use tactum_io::Name;

fn named(text: &str) -> Name {
    text.parse().unwrap()
}
