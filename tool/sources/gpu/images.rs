//! Images, which HIP calls arrays. Their copies are measured in pixels.

use super::movement::Location;

#[derive(Clone, Copy)]
pub struct Image {
    pub location: Location,
    pub pixel_bytes: u64,
}

impl Image {
    pub fn bytes(&self, range: [u32; 3]) -> u64 {
        range.into_iter().fold(self.pixel_bytes, |bytes, side| bytes.saturating_mul(side.into()))
    }
}

/// From the two members of an `hsa_ext_image_format_t`. `None` for a format that we do not know.
pub fn pixel_bytes(channel_type: u32, channel_order: u32) -> Option<u64> {
    let channel_bytes = match channel_type {
        0 | 2 | 8 | 11 => 1,
        1 | 3 | 9 | 12 | 14 => 2,
        4 | 10 | 13 | 15 => 4,
        // These pack all their channels: 555, 565 and 101010.
        5 | 6 => return Some(2),
        7 => return Some(4),
        _ => return None,
    };
    let channels = match channel_order {
        0..=2 | 16..=18 => 1,
        3..=5 => 2,
        8..=11 | 14 | 15 => 4,
        // GPUs have the others only packed, or not at all.
        _ => return None,
    };
    Some(channel_bytes * channels)
}
