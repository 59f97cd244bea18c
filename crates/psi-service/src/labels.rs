//! Labels under their item's own key (De Cristofaro and Tsudik, appendix A).
//!
//! AES-128-GCM-SIV with a fixed nonce: the same label gives the same bytes, so builds are
//! reproducible, and a changed label under the same key reveals only that it changed. Labels are
//! padded with one `0x80` and zeros, so all have one length.

use aes_gcm_siv::{AeadInOut, Aes128GcmSiv, KeyInit, Nonce};
use psi_oprf::Output;

const TAG: usize = 16;
const OVERHEAD: usize = 1 + TAG;

/// The longest label that fits a stored value.
pub(crate) fn size(value_len: u16) -> usize {
    usize::from(value_len).saturating_sub(OVERHEAD)
}

/// The length of a stored value for labels of this size.
#[cfg(feature = "server")]
pub(crate) fn value_len(size: usize) -> Option<u16> {
    size.checked_add(OVERHEAD)?.try_into().ok()
}

/// Appends the encryption of a label of at most `size` bytes.
#[cfg(feature = "server")]
pub(crate) fn seal(output: &Output, label: &[u8], size: usize, sealed: &mut Vec<u8>) {
    let start = sealed.len();
    sealed.extend(label);
    sealed.push(0x80);
    sealed.resize(start + size + 1, 0);
    let padded = (&mut sealed[start..]).into();
    let tag = cipher(output).encrypt_inout_detached(&Nonce::default(), &[], padded);
    sealed.extend(tag.expect("a label is far below the cipher's limit"));
}

/// The label, if this value belongs to the item.
pub(crate) fn open(output: &Output, mut value: Vec<u8>) -> Option<Vec<u8>> {
    let (padded, tag) = value.split_last_chunk_mut::<TAG>()?;
    let (tag, nonce) = ((*tag).into(), Nonce::default());
    cipher(output).decrypt_inout_detached(&nonce, &[], (&mut *padded).into(), &tag).ok()?;
    let end = padded.iter().rposition(|&byte| byte != 0)?;
    value.truncate(end);
    Some(value)
}

fn cipher(output: &Output) -> Aes128GcmSiv {
    Aes128GcmSiv::new(output.label_key().into())
}

#[cfg(all(test, feature = "server"))]
mod tests {
    use super::*;

    fn output(digest: u8, key: u8) -> Output {
        Output::from_hash([[digest; 16], [key; 16]].concat().try_into().unwrap())
    }

    fn sealed(output: &Output, label: &[u8]) -> Vec<u8> {
        let mut sealed = Vec::new();
        seal(output, label, 4, &mut sealed);
        sealed
    }

    #[test]
    fn all_labels_have_one_length_and_come_back_whole() {
        for label in [&b""[..], b"\0", b"a\x80", b"\x80\0\0\0", b"full"] {
            let value = sealed(&output(1, 2), label);
            assert_eq!(Some(value.len() as u16), value_len(4));
            assert_eq!(open(&output(1, 2), value).unwrap(), label);
        }
    }

    #[test]
    fn the_digest_does_not_open_a_label() {
        assert!(open(&output(1, 1), sealed(&output(1, 2), b"mine")).is_none());
    }

    #[test]
    fn a_changed_label_shares_no_key_stream_with_the_old_one() {
        let [old, new] = [b"aaaa", b"aaab"].map(|label| sealed(&output(1, 2), label));
        assert_ne!(old[..3], new[..3]);
    }
}
