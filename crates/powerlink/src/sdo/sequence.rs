//! The sequence layer of an open connection: order, acknowledgement and repetition.

use tactum_core::Instant;

use super::Settings;
use crate::wire::{Connection, Sdo, SdoCommand, SdoCommandId, Segmentation, Sequence};

/// Frames in flight. openPOWERLINK keeps five.
const WINDOW: u64 = 4;
const MODULUS: u64 = Sequence::MODULUS as u64;
/// A first segment begins with the total size.
const TOTAL_LEN: usize = 4;

/// Sends one command at a time, and cuts each frame from it when that frame is due.
///
/// Own frames are counted without wrapping: `acknowledged <= cursor <= highest <= last`.
#[derive(Clone, Debug)]
pub(super) struct Link {
    pub settings: Settings,
    /// The total, then the command's data.
    buffer: Box<[u8]>,
    len: usize,
    head: SdoCommand<'static>,
    segment: usize,
    /// The command's frames are those after `base`, up to `last`.
    base: u64,
    last: u64,
    acknowledged: u64,
    /// The frame after this one leaves next.
    cursor: u64,
    highest: u64,
    received: u8,
    gap: Gap,
    owes_acknowledgement: bool,
    demands_acknowledgement: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gap {
    None,
    Seen,
    Reported,
}

/// What a frame brought.
pub(super) struct Arrival<'a> {
    /// Each command is given once, and in order.
    pub command: Option<SdoCommand<'a>>,
    pub progress: bool,
}

/// When to repeat, and when to give up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timers {
    pub resend: Instant,
    pub give_up: Instant,
}

impl Timers {
    pub const OFF: Self = Self { resend: Instant::NEVER, give_up: Instant::NEVER };

    pub fn started(now: Instant, settings: &Settings) -> Self {
        Self { resend: now + settings.resend, give_up: now + settings.timeout }
    }
}

impl Link {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            buffer: vec![0; TOTAL_LEN + settings.room()].into(),
            len: 0,
            head: SdoCommand::default(),
            segment: settings.segment(),
            base: 0,
            last: 0,
            acknowledged: 0,
            cursor: 0,
            highest: 0,
            received: 0,
            gap: Gap::None,
            owes_acknowledgement: false,
            demands_acknowledgement: false,
        }
    }

    /// Starts counting from these numbers. The data stays, so that it can be sent again.
    pub fn restart(&mut self, own: u8, received: u8) {
        (self.highest, self.received) = (own.into(), received % Sequence::MODULUS);
        self.settle();
    }

    /// Takes everything as acknowledged, in both directions.
    pub fn settle(&mut self) {
        [self.base, self.last, self.acknowledged, self.cursor] = [self.highest; 4];
        self.gap = Gap::None;
        (self.owes_acknowledgement, self.demands_acknowledgement) = (false, false);
    }

    /// Stops the command, and lends the room for the data of the next.
    pub fn room(&mut self) -> &mut [u8] {
        (self.base, self.last) = (self.highest, self.highest);
        &mut self.buffer[TOTAL_LEN..]
    }

    /// Sends the first `len` bytes of the [room](Self::room).
    pub fn send(&mut self, head: SdoCommand<'static>, len: usize) {
        (self.head, self.len, self.segment) = (head, len, self.settings.segment());
        let total = TOTAL_LEN + len;
        self.buffer[..TOTAL_LEN].copy_from_slice(&(total as u32).to_le_bytes());
        let frames = if len <= self.segment { 1 } else { total.div_ceil(self.segment) };
        (self.base, self.last) = (self.highest, self.highest + frames as u64);
    }

    pub fn on_frame<'a>(&mut self, sdo: &Sdo<'a>) -> Arrival<'a> {
        let Sequence { received, rcon, sent, scon } = sdo.sequence;
        let newly = u64::from(received).wrapping_sub(self.acknowledged) % MODULUS;
        let is_current = newly <= self.highest - self.acknowledged;
        if is_current {
            self.acknowledged += newly;
            self.cursor = match rcon {
                Connection::Attention => self.acknowledged,
                _ => self.cursor.max(self.acknowledged),
            };
        }
        let ahead = sent.wrapping_sub(self.received) % Sequence::MODULUS;
        let command = sdo.command.filter(|_| ahead == 1);
        if command.is_some() {
            (self.received, self.gap) = (sent % Sequence::MODULUS, Gap::None);
        } else if (1..Sequence::MODULUS / 2).contains(&ahead) {
            // A bare acknowledgement that is one ahead stands for a command that was lost.
            if self.gap == Gap::None || scon == Connection::Attention {
                self.gap = Gap::Seen;
            }
        } else if sdo.command.is_some() && !self.is_in_flight() {
            // Answering a duplicate with a command would double every frame from here on.
            self.acknowledge();
        }
        if scon == Connection::Attention {
            self.acknowledge();
        }
        Arrival { command, progress: command.is_some() || (is_current && newly > 0) }
    }

    pub fn acknowledge(&mut self) {
        self.owes_acknowledgement = true;
    }

    /// After silence: repeats what is in flight, or else asks the peer where it stands.
    pub fn probe(&mut self) {
        self.cursor = self.acknowledged;
        self.demands_acknowledgement = true;
    }

    pub fn is_in_flight(&self) -> bool {
        self.acknowledged < self.highest
    }

    /// How many frames could leave now.
    #[inline]
    pub fn waiting(&self) -> usize {
        let commands = self.last.min(self.acknowledged + WINDOW).saturating_sub(self.cursor);
        let bare =
            self.owes_acknowledgement || self.demands_acknowledgement || self.gap == Gap::Seen;
        (commands as usize).max(bare.into())
    }

    /// A frame without a command, for opening and closing.
    pub fn control(&self, rcon: Connection, scon: Connection) -> Sdo<'static> {
        let sent = (self.highest % MODULUS) as u8;
        Sdo { sequence: Sequence { received: self.received, rcon, sent, scon }, command: None }
    }

    /// Only while something is [waiting](Self::waiting).
    pub fn next_frame(&mut self) -> Sdo<'_> {
        let limit = self.acknowledged + WINDOW;
        let advances = self.cursor < self.last.min(limit);
        // A bare frame would carry the number of one in flight. If that one was lost,
        // openPOWERLINK would take the bare frame for it, so it is repeated instead.
        let number = if advances { self.cursor + 1 } else { self.highest };
        let has_command = advances || self.is_in_flight();
        (self.cursor, self.highest) = (number, self.highest.max(number));
        let fills_window = advances && number == limit && number < self.last;
        let attention = |wanted| if wanted { Connection::Attention } else { Connection::Valid };
        let sequence = Sequence {
            received: self.received,
            rcon: attention(self.gap == Gap::Seen),
            sent: (number % MODULUS) as u8,
            scon: attention(self.demands_acknowledgement || fills_window),
        };
        (self.owes_acknowledgement, self.demands_acknowledgement) = (false, false);
        if self.gap == Gap::Seen {
            self.gap = Gap::Reported;
        }
        Sdo { sequence, command: has_command.then(|| self.command(number)) }
    }

    fn command(&self, number: u64) -> SdoCommand<'_> {
        let Some(index) = number.checked_sub(self.base + 1) else {
            // The frame belonged to a command that was given up, but its number must arrive.
            return SdoCommand {
                id: SdoCommandId::Nil,
                transaction: 0xff,
                ..SdoCommand::default()
            };
        };
        let whole = &self.buffer[..TOTAL_LEN + self.len];
        let segmentation = match (index == 0, number == self.last) {
            (true, true) => return SdoCommand { data: &whole[TOTAL_LEN..], ..self.head },
            (true, false) => Segmentation::First,
            (false, false) => Segmentation::Middle,
            (false, true) => Segmentation::Last,
        };
        let data = whole.chunks(self.segment).nth(index as usize).unwrap_or_default();
        SdoCommand { segmentation, data, ..self.head }
    }
}
