//! The cryptography behind every TLS connection that is set up here.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

pub fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "for lacking post-quantum key exchange; it is the one provider")]
    Arc::new(rustls::crypto::ring::default_provider())
}
