//! The built-in blocks.

mod common;
mod comparator;
mod constant;
mod convert;
mod copy;
mod delay;
pub(crate) mod design;
mod drive;
mod expression;
mod filter;
mod first_order;
mod gain;
mod histogram;
mod integrator;
mod latch;
mod limiter;
mod lookup;
mod pid;
mod rate_limiter;
mod second_order;
mod selector;
mod state_space;
mod statistics;
mod sum;
mod table;
mod waveform;

use crate::Registry;

pub(crate) fn register(registry: &mut Registry) {
    for block_type in [
        comparator::block_type,
        constant::block_type,
        convert::block_type,
        copy::block_type,
        delay::block_type,
        drive::block_type,
        expression::block_type,
        filter::difference::fir,
        filter::difference::iir,
        filter::tuned::band_pass,
        filter::tuned::high_pass,
        filter::tuned::low_pass,
        filter::tuned::notch,
        first_order::block_type,
        gain::block_type,
        histogram::block_type,
        integrator::block_type,
        latch::block_type,
        limiter::block_type,
        lookup::block_type,
        pid::block_type,
        rate_limiter::block_type,
        second_order::block_type,
        selector::block_type,
        state_space::block_type,
        state_space::transfer_function,
        statistics::block_type,
        sum::block_type,
        waveform::periodic::sine,
        waveform::periodic::square,
        waveform::periodic::triangle,
        waveform::shapes::chirp,
        waveform::shapes::points,
        waveform::shapes::ramp,
    ] {
        registry.add_block(block_type());
    }
    registry.add_device(drive::simulated::device_type());
}
