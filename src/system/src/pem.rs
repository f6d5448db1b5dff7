//! Certificates and keys from PEM files.

use std::path::Path;

use anyhow::{Context, ensure};
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    let certificates =
        certificates.with_context(|| format!("{} is not well-formed PEM", path.display()))?;
    ensure!(
        !certificates.is_empty(),
        "no PEM certificate in {}",
        path.display()
    );
    Ok(certificates)
}

pub fn private_key(path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    // The parser's own message may quote the key.
    let key = PrivateKeyDer::from_pem_slice(&read(path)?).ok();
    key.with_context(|| format!("no unencrypted PEM private key in {}", path.display()))
}

pub fn authorities(path: &Path) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        roots
            .add(certificate)
            .with_context(|| format!("a certificate in {} cannot be used", path.display()))?;
    }
    Ok(roots)
}

/// The text as UTF-8, however it was saved.
pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(tagwarden_encoding::decode(&bytes).into_bytes())
}
