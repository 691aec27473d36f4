//! Puts the segments of a command together.

use crate::wire::{AbortCode, SdoCommand, SdoCommandId, Segmentation};

#[derive(Clone, Debug)]
pub(super) struct Assembly {
    buffer: Box<[u8]>,
    len: usize,
    open: Option<Transfer>,
}

#[derive(Clone, Copy, Debug)]
struct Transfer {
    transaction: u8,
    id: SdoCommandId,
    /// Zero if the sender does not say.
    total: usize,
}

impl Assembly {
    pub fn new(room: usize) -> Self {
        Self { buffer: vec![0; room].into(), len: 0, open: None }
    }

    pub fn data(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub fn abandon(&mut self) {
        self.open = None;
    }

    /// Gives the command's id once its data is whole. The rest of a transfer that has failed or
    /// was abandoned is passed over.
    pub fn add(&mut self, command: &SdoCommand) -> Result<Option<SdoCommandId>, AbortCode> {
        let before = self.open.take();
        let (total, data) = command.split_total().map_err(|_| AbortCode::BLOCK_SIZE)?;
        let transfer = match (command.segmentation, before) {
            (Segmentation::Expedited | Segmentation::First, _) => {
                self.len = 0;
                let total = total.unwrap_or(0) as usize;
                Transfer { transaction: command.transaction, id: command.id, total }
            }
            (_, Some(open)) if open.transaction == command.transaction => open,
            (_, Some(_)) => return Err(AbortCode::SEQUENCE_NUMBER),
            (_, None) => return Ok(None),
        };
        let end = self.len + data.len();
        if end.max(transfer.total.saturating_sub(4)) > self.buffer.len() {
            return Err(AbortCode::OUT_OF_MEMORY);
        }
        self.buffer[self.len..end].copy_from_slice(data);
        self.len = end;
        if matches!(command.segmentation, Segmentation::First | Segmentation::Middle) {
            self.open = Some(transfer);
            return Ok(None);
        }
        // The total counts itself; one that does not is no reason to refuse the data.
        match [0, end, end + 4].contains(&transfer.total) {
            true => Ok(Some(transfer.id)),
            false => Err(AbortCode::WRONG_LENGTH),
        }
    }
}
