//! Builds a TLS client that trusts the authorities in one file and no others.

use std::{path::Path, sync::Arc};

use anyhow::{Context, ensure};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};

use super::tls::{Identity, RootFile};

pub async fn client_config(
    root_file: RootFile<'_>,
    identity: Option<&Identity>,
) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read("sslrootcert", root_file.path).await?);
    let provider = crate::crypto::provider();
    let mut chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
    if let Some(path) = root_file.revocations {
        chains = chains.with_crls(read("sslcrl", path).await?).enforce_revocation_expiration();
    }
    let chains = chains.build().context("sslrootcert or sslcrl is not usable")?;
    let verifier = Arc::new(Verifier { chains, checks_name: root_file.checks_name });
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = config.dangerous().with_custom_certificate_verifier(verifier);
    let Some(identity) = identity else { return Ok(config.with_no_client_auth()) };
    let key: PrivateKeyDer = read("sslkey", &identity.key).await?.swap_remove(0);
    (config.with_client_auth_cert(read("sslcert", &identity.certificate).await?, key))
        .context("sslkey does not go with sslcert")
}

/// The one or more PEM items of a kind in the file that a parameter names.
async fn read<T: PemObject>(parameter: &str, path: &Path) -> anyhow::Result<Vec<T>> {
    let file = format!("{parameter} {}", path.display());
    let pem = tokio::fs::read(path).await.with_context(|| format!("cannot read {file}"))?;
    // The parser's own error may quote a line of a key.
    let items: Vec<_> = T::pem_slice_iter(&pem).collect::<Result<_, _>>().unwrap_or_default();
    ensure!(!items.is_empty(), "{file} is not an unencrypted PEM file of the right kind");
    Ok(items)
}

/// The standard verifier, with the host name optional, as `verify-ca` has it.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // The name is checked last, so an error about it means that the chain is good.
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
