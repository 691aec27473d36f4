//! What needs no device: names, the loopback, and converters in a copied tree. Real devices are
//! tested in the guest, with the command line.

mod converters;
mod loopback;
mod names;

use tactum_io::Name;

fn named(text: &str) -> Name {
    text.parse().unwrap()
}
