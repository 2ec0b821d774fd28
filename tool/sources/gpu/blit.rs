//! The kernels with which HIP and OpenCL copy and fill.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blit {
    Copy,
    AlignedCopy,
    BoxCopy,
    AlignedBoxCopy,
    BatchCopy,
    ImageCopy,
    CopyToImage,
    CopyFromImage,
    OtherCopy,
    Fill,
    UnalignedFill,
    RectangleFill,
    ImageFill,
    OtherFill,
}

impl Blit {
    /// `None` for any other kernel.
    pub fn named(symbol: &[u8]) -> Option<Self> {
        Some(match symbol.strip_prefix(b"__amd_rocclr_")? {
            b"copyBuffer" => Self::Copy,
            b"copyBufferAligned" => Self::AlignedCopy,
            b"copyBufferRect" => Self::BoxCopy,
            b"copyBufferRectAligned" => Self::AlignedBoxCopy,
            b"copyBufferBatch" => Self::BatchCopy,
            b"copyImage" | b"copyImage1DA" => Self::ImageCopy,
            b"copyBufferToImage" => Self::CopyToImage,
            b"copyImageToBuffer" => Self::CopyFromImage,
            b"fillBufferAligned" => Self::Fill,
            b"fillBufferUnAligned" => Self::UnalignedFill,
            b"fillBufferAligned2D" => Self::RectangleFill,
            b"fillImage" => Self::ImageFill,
            name if name.starts_with(b"copy") => Self::OtherCopy,
            name if name.starts_with(b"fill") => Self::OtherFill,
            _ => return None,
        })
    }

    pub fn is_fill(self) -> bool {
        use Blit::*;
        matches!(self, Fill | UnalignedFill | RectangleFill | ImageFill | OtherFill)
    }
}
