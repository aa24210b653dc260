use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::cipher::{
    AES_128, AES_192, AES_256, DecryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::error::Unspecified;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use limna_connectors::Secrets;
use limna_model::settings::{self, Encryption};
use limna_model::{Context, Error, Result};

use super::columns::{listed, replace};
use crate::{Plan, Transformer};

pub(super) enum Cipher {
    Gcm(Box<LessSafeKey>),
    Ecb(Box<(PaddedBlockEncryptingKey, PaddedBlockDecryptingKey)>),
}

impl Cipher {
    pub(super) fn new(settings: &Encryption, secrets: &Secrets) -> Result<Self> {
        let key = secrets.reveal(&settings.key).map_err(|error| error.in_setting("key"))?.into_bytes();
        let (gcm, block) = match key.len() {
            16 => (&AES_128_GCM, &AES_128),
            24 => (&AES_192_GCM, &AES_192),
            32 => (&AES_256_GCM, &AES_256),
            _ => {
                return Err(Error::invalid(
                    "The key must have 16, 24 or 32 bytes. Make one with `openssl rand -hex 16`.",
                )
                .in_setting("key"));
            }
        };
        let make = || {
            let block_key = || UnboundCipherKey::new(block, &key);
            Ok::<_, Unspecified>(match settings.algorithm {
                settings::Cipher::Gcm => Self::Gcm(Box::new(LessSafeKey::new(UnboundKey::new(gcm, &key)?))),
                settings::Cipher::Ecb => Self::Ecb(Box::new((
                    PaddedBlockEncryptingKey::ecb_pkcs7(block_key()?)?,
                    PaddedBlockDecryptingKey::ecb_pkcs7(block_key()?)?,
                ))),
            })
        };
        make().or_bug()
    }

    fn encrypt(&self, text: &str) -> Option<String> {
        let (mut bytes, mut nonce) = (text.as_bytes().to_vec(), [0; NONCE_LEN]);
        match self {
            Self::Gcm(key) => {
                aws_lc_rs::rand::fill(&mut nonce).ok()?;
                key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes).ok()?;
                bytes.splice(..0, nonce);
            }
            Self::Ecb(keys) => _ = keys.0.encrypt(&mut bytes).ok()?,
        }
        Some(STANDARD.encode(bytes))
    }

    fn decrypt(&self, text: &str) -> Option<String> {
        let mut bytes = STANDARD.decode(text).ok()?;
        let plain = match self {
            Self::Gcm(key) => {
                let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN)?;
                key.open_in_place(Nonce::try_assume_unique_for_key(nonce).ok()?, Aad::empty(), sealed)
            }
            Self::Ecb(keys) => keys.1.decrypt(&mut bytes, DecryptionContext::None),
        };
        String::from_utf8(plain.ok()?.to_vec()).ok()
    }
}

pub(super) struct Crypt<'a> {
    pub(super) settings: &'a Encryption,
    pub(super) secrets: &'a Secrets,
    pub(super) columns: &'a [String],
    pub(super) encrypts: bool,
}

impl Transformer for Crypt<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> limna_extensions::Result<()> {
        let (cipher, encrypts) = (Cipher::new(self.settings, self.secrets)?, self.encrypts);
        let names = listed(plan, self.columns, if encrypts { "encryptColumns" } else { "decryptColumns" })?;
        if names.is_empty() {
            return Err("It lists no column. Name at least one.".into());
        }
        let each = move |column: &str, text: &str| match encrypts {
            true => cipher.encrypt(text).ok_or_else(|| Error::internal("encryption failed")),
            false => cipher.decrypt(text).ok_or_else(|| {
                Error::invalid(format!(
                    "A value of the column {column} cannot be decrypted. Check the key and the algorithm."
                ))
            }),
        };
        replace(plan, |field, name| names.contains(field.name()).then(|| format!("CAST({name} AS STRING)")))?;
        plan.map(move |rows| {
            let (mut columns, fields) = (rows.columns().to_vec(), rows.schema_ref().fields());
            for (array, field) in columns.iter_mut().zip(fields).filter(|(_, field)| names.contains(field.name())) {
                let convert = |text: Option<&str>| text.map(|text| each(field.name(), text)).transpose();
                *array = Arc::new(array.as_string::<i32>().iter().map(convert).collect::<Result<StringArray>>()?);
            }
            Ok(RecordBatch::try_new(rows.schema(), columns)?)
        })
    }
}
