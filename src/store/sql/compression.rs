//! Compression of stored responses, log entries and closed tables.
//!
//! A stored value is a Zstandard frame, or else UTF-8 text, which never starts with a frame's magic number. Every
//! value that was written under schema 3 or earlier is text.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, LazyLock};

use zstd::bulk::{Compressor, Decompressor};
use zstd::dict::{DecoderDictionary, EncoderDictionary};
use zstd::zstd_safe::MAGICNUMBER;

/// Trained on the responses, entries and tables of random play in every game. Stored frames need these exact bytes, so
/// the file must never change. Each frame has the dictionary's id, 1, so another dictionary can be added.
const DICTIONARY: &[u8] = include_bytes!("compression.dict");
/// Level 3 saves about 5% more, and takes 50% longer.
const COMPRESSION_LEVEL: i32 = 1;
/// Far more than any stored text. It limits the memory that a damaged frame can request.
const MAX_TEXT_BYTES: usize = 16 << 20;

static ENCODER_DICTIONARY: LazyLock<EncoderDictionary> =
    LazyLock::new(|| EncoderDictionary::copy(DICTIONARY, COMPRESSION_LEVEL));
static DECODER_DICTIONARY: LazyLock<DecoderDictionary> = LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> =
        Compressor::with_prepared_dictionary(&ENCODER_DICTIONARY).expect("a new context accepts a dictionary").into();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> =
        Decompressor::with_prepared_dictionary(&DECODER_DICTIONARY).expect("a new context accepts a dictionary").into();
}

/// Returns the value to store for `text`. It is never longer than `text`.
pub(super) fn compress_text(text: &str) -> Arc<[u8]> {
    let frame = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(text.as_bytes()));
    match frame.expect("the output buffer has room for incompressible input") {
        frame if frame.len() < text.len() && text.len() <= MAX_TEXT_BYTES => frame.into(),
        _ => text.as_bytes().into(),
    }
}

pub(super) fn decompress_text(value: &[u8]) -> io::Result<String> {
    let bytes = if value.starts_with(&MAGICNUMBER.to_le_bytes()) {
        DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(value, MAX_TEXT_BYTES))?
    } else {
        value.to_vec()
    };
    String::from_utf8(bytes).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::Digest;

    const ENTRY: &str = r#"{"version":2,"actor":{"type":"agent","seat":0},"action":{"type":"bet","amount":20}}"#;

    #[test]
    fn dictionary_is_unchanged() {
        assert_eq!(
            Digest::hash_bytes(DICTIONARY).to_string(),
            "sha256:02fcea6aca7c582e7ea2ba0c79895414085b3d0778b0c3504732f5e54816b13a"
        );
    }

    #[test]
    fn text_round_trips_and_never_grows() {
        for text in ["", "{}", "(é\0", ENTRY, &"x".repeat(MAX_TEXT_BYTES), &"x".repeat(MAX_TEXT_BYTES + 1)] {
            let value = compress_text(text);
            assert!(value.len() <= text.len());
            assert!(decompress_text(&value).unwrap() == text, "a text of {} bytes changed", text.len());
        }
    }

    #[test]
    fn truncated_frame_is_an_error_and_does_not_affect_the_next_frame() {
        let frame = compress_text(ENTRY);
        assert!(frame.len() < ENTRY.len() / 2);
        for length in 2..frame.len() {
            assert!(decompress_text(&frame[..length]).is_err(), "{length} bytes were accepted");
            assert_eq!(decompress_text(&frame).unwrap(), ENTRY);
        }
    }
}
