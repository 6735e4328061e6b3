//! Which media types have facts or previews.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Jpeg,
    Png,
    Gif,
    Webp,
    Tiff,
    Bmp,
    /// HEIC and AVIF.
    Heif,
    Svg,
    Pdf,
    Audio,
    /// MP4, QuickTime and 3GP.
    Movie,
    /// Matroska and WebM.
    Matroska,
}

impl Format {
    pub fn of(content_type: &str) -> Option<Self> {
        Some(match content_type {
            "image/jpeg" => Self::Jpeg,
            "image/png" => Self::Png,
            "image/gif" => Self::Gif,
            "image/webp" => Self::Webp,
            "image/tiff" => Self::Tiff,
            "image/bmp" => Self::Bmp,
            "image/heic" | "image/heif" | "image/avif" => Self::Heif,
            "image/svg+xml" => Self::Svg,
            "application/pdf" => Self::Pdf,
            "audio/mpeg" | "audio/aac" | "audio/flac" | "audio/ogg" | "audio/mp4" | "audio/wav" | "audio/aiff" => {
                Self::Audio
            }
            "video/mp4" | "video/quicktime" | "video/3gpp" => Self::Movie,
            "video/x-matroska" | "video/webm" => Self::Matroska,
            _ => return None,
        })
    }
}

/// Whether the preview stage has anything to do for a type that [`sniff`](crate::sniff) returned.
pub fn has_facts(content_type: &str) -> bool {
    Format::of(content_type).is_some()
}
