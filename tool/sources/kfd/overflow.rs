//! Tells from the sizes of reads whether the driver may have dropped events.
//!
//! The driver keeps a buffer for each reader, and drops a line that does not fit without a word.
//! A read empties the buffer, so its size is the most that the buffer has held since the last one.

/// The buffer has one of these sizes, by the age of the driver, and no request says which.
const SMALL: usize = 1024;
pub const LARGE: usize = 8192;
/// `KFD_SMI_EVENT_MSG_SIZE`.
const LONGEST_LINE: usize = 96;
/// The oldest drivers return no more than this at a time.
const TRICKLE: usize = 8;

#[derive(Default)]
pub struct Watch {
    is_large: bool,
    /// What has been read since the buffer was last known to be empty.
    held: usize,
}

impl Watch {
    /// Takes the result of each read into a buffer of [`LARGE`] bytes, with 0 if there was nothing.
    pub fn may_have_dropped(&mut self, count: usize) -> bool {
        self.is_large |= count > SMALL;
        let held = self.held + count;
        self.held = if count == TRICKLE { held } else { 0 };
        held + LONGEST_LINE > if self.is_large { LARGE } else { SMALL }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suspects(reads: &[usize]) -> bool {
        let mut watch = Watch::default();
        reads.iter().any(|&count| watch.may_have_dropped(count))
    }

    #[test]
    fn a_buffer_of_either_size_is_suspect_once_a_line_might_not_fit() {
        assert!(!suspects(&[928, 0, 928, 928]) && suspects(&[929]) && suspects(&[1024]));
        assert!(!suspects(&[1025, 1000, 8096]) && suspects(&[8097]));
    }

    #[test]
    fn reads_that_trickle_are_added_up_until_the_buffer_is_empty() {
        assert!(suspects(&[8; 117]));
        assert!(!suspects(&[&[8; 116][..], &[0], &[8; 100], &[3], &[8; 116]].concat()));
    }
}
