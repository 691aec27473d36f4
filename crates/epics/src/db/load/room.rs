//! The memory of arrays and long strings.

use tactum_core::Bytes;

use crate::db::record::Record;
use crate::db::records;
use crate::db::schema::RecordType::*;
use crate::db::schema::Type;
use crate::db::schema::slots::*;

const ARRAY_LIMIT: Bytes = Bytes(1 << 30);
const ARRAYS_LIMIT: Bytes = Bytes(4 << 30);

/// Adds the cells of arrays and long strings. `total` counts their bytes over all records.
pub fn make_room(record: &mut Record, total: &mut u64) -> Result<(), String> {
    let has_arrays = matches!(record.kind, Waveform | Compress | ASub | Lsi | Lso);
    for field in record.schema.fields.iter().filter(|_| has_arrays) {
        let words = match field.kind {
            Type::Array { capacity, length, .. } => {
                record.set_int(capacity, record.int(capacity).max(1));
                record.set_int(length, 0);
                record.words(field, record.count(capacity))
            }
            Type::LongText => {
                record.set_int(SIZV, record.int(SIZV).clamp(16, 0x7fff));
                record.count(SIZV).div_ceil(8)
            }
            _ => continue,
        };
        let twin = match (record.kind, field.slot) {
            (Compress, _) => Some(SUMS),
            (ASub, RESULTS..FTV) => Some(field.slot - RESULTS + OLD_RESULTS),
            _ => None,
        };
        for slot in twin.into_iter().chain([field.slot]) {
            *total += words as u64 * 8;
            if words as u64 * 8 > ARRAY_LIMIT.0 || *total > ARRAYS_LIMIT.0 {
                *total -= words as u64 * 8;
                return Err(format!(
                    "an array may take {ARRAY_LIMIT}, and all of them {ARRAYS_LIMIT}"
                ));
            }
            let start = record.grow(words);
            record.set_bits(slot, start as u64);
        }
    }
    if record.kind == Compress {
        records::reset(record);
    }
    Ok(())
}
