//! Pins, interrupts and converters: GPIO, the parallel port, UIO and IIO.
