//! The built-in blocks.

mod constant;
mod first_order;
mod gain;

use crate::Registry;

pub(crate) fn register(registry: &mut Registry) {
    for block in [constant::block_type(), first_order::block_type(), gain::block_type()] {
        registry.add_block(block);
    }
}
