//! Loads the tokens and the certificates, and keeps them current.

use std::{num::NonZeroU32, sync::Arc};

use anyhow::{Context, anyhow, ensure};
use arc_swap::ArcSwapOption;
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::{reload, settings::Security};
use crate::access::{Access, Caller, Tokens, file::TokensFile};

/// The TLS configuration for new connections, if there is one.
#[derive(Clone, Default)]
pub struct Tls(Arc<ArcSwapOption<ServerConfig>>);

impl Tls {
    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        self.0.load_full().map(TlsAcceptor::from)
    }
}

impl Security {
    pub(super) async fn access(
        &self,
        rate_limit: Option<NonZeroU32>,
        tasks: &mut JoinSet<()>,
    ) -> anyhow::Result<Access> {
        let Some(path) = &self.tokens_file else {
            return Ok(Access::Open(Arc::new(Caller::anonymous(rate_limit))));
        };
        let tokens = Arc::new(Tokens::new(rate_limit));
        let access = Access::Tokens(tokens.clone());
        let apply =
            move |files: &[Vec<u8>]| TokensFile::parse(&files[0]).map(|file| tokens.replace(file));
        tasks.spawn(reload::follow("tokens", vec![path.clone()], apply).await?);
        Ok(access)
    }

    pub(super) async fn tls(&self, tasks: &mut JoinSet<()>) -> anyhow::Result<Tls> {
        let tls = Tls::default();
        if let (Some(chain), Some(key)) = (&self.tls_cert_file, &self.tls_key_file) {
            let paths = [chain, key].into_iter().chain(&self.tls_client_ca_file).cloned().collect();
            let current = tls.0.clone();
            let apply = move |files: &[Vec<u8>]| {
                let config = configure(&files[0], &files[1], files.get(2).map(Vec::as_slice))?;
                current.store(Some(Arc::new(config)));
                Ok(())
            };
            tasks.spawn(reload::follow("certificates", paths, apply).await?);
        }
        Ok(tls)
    }
}

/// Each configuration has its own session cache, so a client cannot resume past a change of authority.
fn configure(chain: &[u8], key: &[u8], client_ca: Option<&[u8]>) -> anyhow::Result<ServerConfig> {
    let provider = crate::crypto::provider();
    let verifier = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            for authority in certificates(pem, "client CA")? {
                roots.add(authority).context("the client CA file has a broken certificate")?;
            }
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
        }
    };
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| anyhow!("the key file has no unencrypted private key in PEM"))?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(certificates(chain, "certificate")?, key)
        .context("the key does not go with the certificate")?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config)
}

/// The parser's own errors quote the file, which may hold a key too.
fn certificates(pem: &[u8], file: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let found = parsed.map_err(|_| anyhow!("the {file} file is not whole PEM"))?;
    ensure!(!found.is_empty(), "the {file} file has no certificate in PEM");
    Ok(found)
}
