//! TLS to a reader, trusted by its authority or by its fingerprint.

use std::io;
use std::sync::Arc;

use anyhow::Context;
use ring::digest::{SHA256, digest};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tagwarden_site::{HexId, ReaderTls, Trust};
use tagwarden_system::pem::{authorities, certificates, private_key};
use tokio_rustls::TlsConnector;

pub fn connector(tls: &ReaderTls) -> anyhow::Result<TlsConnector> {
    let provider = tagwarden_system::tls::provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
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
            let key = private_key(key_file)?;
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
