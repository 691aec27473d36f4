//! Tells whether a Linux machine holds a real-time cycle, and why not.
