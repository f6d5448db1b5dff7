//! TLS to a reader, trusted by its authority or by its fingerprint.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use ring::digest::{SHA256, digest};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_rustls::TlsConnector;

use crate::config::{HexId, ReaderTls, Trust};

pub fn connector(tls: &ReaderTls) -> anyhow::Result<TlsConnector> {
    #[allow(deprecated, reason = "no reader offers post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    let pinned = |fingerprint| {
        Arc::new(Pinned {
            fingerprint,
            algorithms,
        })
    };
    let builder = match &tls.trust {
        Trust::CaFile(path) => builder.with_root_certificates(authorities(path)?),
        Trust::Fingerprint(pin) => builder
            .dangerous()
            .with_custom_certificate_verifier(pinned(Some(pin.clone()))),
        Trust::Anyone => builder
            .dangerous()
            .with_custom_certificate_verifier(pinned(None)),
    };
    let config = match &tls.identity {
        None => builder.with_no_client_auth(),
        Some((cert_file, key_file)) => {
            let key = PrivateKeyDer::from_pem_slice(&read(key_file)?).with_context(|| {
                format!("no unencrypted PEM private key in {}", key_file.display())
            })?;
            builder
                .with_client_auth_cert(certificates(cert_file)?, key)
                .with_context(|| {
                    format!(
                        "cannot use {} with {}",
                        key_file.display(),
                        cert_file.display()
                    )
                })?
        }
    };
    Ok(Arc::new(config).into())
}

pub fn fingerprint(certificate: &CertificateDer<'_>) -> HexId {
    HexId(digest(&SHA256, certificate).as_ref().to_vec())
}

/// A failed handshake, and what to do about it.
pub fn explain(error: &io::Error) -> String {
    let advice = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Error::General(message)) => return message.clone(),
        Some(Error::InvalidCertificate(_)) => {
            "check `ca_file` and the name in `address`, or pin the `fingerprint` that `tagwarden probe --tls` shows"
        }
        Some(Error::InvalidMessage(_)) => "the reader seems to speak plain LLRP on this port",
        _ => {
            "the reader must offer TLS 1.2 or 1.3, and may want a client certificate (`cert_file` and `key_file`)"
        }
    };
    format!("{error}; {advice}")
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(crate::text::decode(&bytes).to_string().into_bytes())
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(&read(path)?)
        .collect::<Result<_, _>>()
        .with_context(|| format!("{} is not well-formed PEM", path.display()))?;
    ensure!(
        !certificates.is_empty(),
        "no PEM certificate in {}",
        path.display()
    );
    Ok(certificates)
}

fn authorities(path: &Path) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        roots
            .add(certificate)
            .with_context(|| format!("a certificate in {} cannot be used", path.display()))?;
    }
    Ok(roots)
}

/// Accepts one certificate, or any. Either way the reader must prove that it holds the key.
#[derive(Debug)]
struct Pinned {
    fingerprint: Option<HexId>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let presented = fingerprint(certificate);
        if self
            .fingerprint
            .as_ref()
            .is_some_and(|pinned| *pinned != presented)
        {
            return Err(Error::General(format!(
                "the certificate's fingerprint is {presented}, not the pinned one; change `fingerprint` \
                 only if you know that the reader's certificate was replaced"
            )));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
