//! Encrypts a stored batch, whose arguments may hold secrets, under a key that only its `resume` id
//! carries. The ledger, its backups and whoever shares it cannot read them.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::crypto::aws_lc_rs::cipher_suite::TLS13_AES_256_GCM_SHA384;
use rustls::quic::PacketKey;
use sha2::{Digest, Sha256};

use crate::os::random;

const KEY_DIGITS: usize = 32;

/// The sealed text in base64, and its new key.
pub fn seal(text: String) -> Option<(String, String)> {
    let (key, mut bytes) = (hex::encode(random::bytes::<{ KEY_DIGITS / 2 }>()), text.into_bytes());
    let tag = cipher(&key)?.encrypt_in_place(0, &[], &mut bytes).ok()?;
    bytes.extend_from_slice(tag.as_ref());
    Some((BASE64_STANDARD.encode(bytes), key))
}

/// `None` if the key is wrong or the sealed text was changed.
pub fn open(sealed: &str, key: &str) -> Option<Vec<u8>> {
    let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
    cipher(key)?.decrypt_in_place(0, &[], &mut bytes).ok().map(<[u8]>::to_vec)
}

/// The ledger's id of a batch, and the key that follows it in a `resume` id.
pub fn split(resume: &str) -> Option<(&str, &str)> {
    resume.split_at_checked(resume.len().checked_sub(KEY_DIGITS)?)
}

/// Plain AES-256-GCM, which rustls offers as QUIC's packet cipher. A key seals one text and no
/// other, so the nonce is always zero.
fn cipher(key: &str) -> Option<Box<dyn PacketKey>> {
    let key: [u8; 32] = Sha256::digest(key).into();
    Some(TLS13_AES_256_GCM_SHA384.tls13()?.quic?.packet_key(key.into(), [0; 12].into()))
}
