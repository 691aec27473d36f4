//! The types of blocks and devices that a loop file may name.

use std::collections::BTreeMap;

use crate::{BlockType, DeviceType};

/// The types of blocks and devices that a loop file may name.
#[derive(Clone, Default)]
pub struct Registry {
    pub(crate) blocks: BTreeMap<String, BlockType>,
    pub(crate) devices: BTreeMap<String, DeviceType>,
}

impl Registry {
    /// The built-in blocks, and the devices that need no hardware.
    #[doc(hidden)]
    pub fn basic() -> Self {
        let mut registry = Self::default();
        crate::blocks::register(&mut registry);
        registry.add_block(crate::by_state::block_type(Vec::new()));
        crate::devices::register(&mut registry);
        registry
    }

    /// Adds a type of block, in place of any with the same name.
    pub fn add_block(&mut self, block: BlockType) -> &mut Self {
        self.blocks.insert(block.schema.name.to_string(), block);
        self
    }

    /// Adds a type of device, in place of any with the same name.
    pub fn add_device(&mut self, device: DeviceType) -> &mut Self {
        self.devices.insert(device.schema.name.to_string(), device);
        self
    }

    /// The types of blocks, by name.
    pub fn blocks(&self) -> impl Iterator<Item = &BlockType> {
        self.blocks.values()
    }

    /// The types of devices, by name.
    pub fn devices(&self) -> impl Iterator<Item = &DeviceType> {
        self.devices.values()
    }
}
