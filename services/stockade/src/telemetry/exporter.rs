//! Builds the OTLP exporter that the `OTEL_EXPORTER_OTLP_*` variables describe.

use std::{env, fs, time::Duration};

use anyhow::{Context, bail, ensure};
use hyper_rustls::{ConfigBuilderExt, HttpsConnectorBuilder};
use opentelemetry_http::hyper::HyperClient;
use opentelemetry_otlp::{
    OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
    WithTonicConfig,
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::failures::{Logged, NetworkError};

/// A variable that is set.
struct Setting {
    name: String,
    value: String,
}

/// The variable for traces, or else the one for every signal.
fn setting(suffix: &str) -> Option<Setting> {
    ["OTEL_EXPORTER_OTLP_TRACES", "OTEL_EXPORTER_OTLP"].iter().find_map(|prefix| {
        let name = format!("{prefix}_{suffix}");
        let value = env::var(&name).ok().filter(|value| !value.is_empty())?;
        Some(Setting { name, value })
    })
}

/// Absent if no endpoint is set.
pub fn from_env() -> anyhow::Result<Option<Logged>> {
    let Some(endpoint) = setting("ENDPOINT") else { return Ok(None) };
    let scheme = endpoint.value.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    let uses_tls = match &scheme {
        Some(scheme) => scheme == "https",
        None => !setting("INSECURE").is_some_and(|set| set.value.eq_ignore_ascii_case("true")),
    };
    let tls = uses_tls.then(Tls::from_env).transpose()?;
    let network_error = NetworkError::default();
    let exporter = match setting("PROTOCOL") {
        Some(set) if set.value.eq_ignore_ascii_case("http/protobuf") => {
            let name = endpoint.name;
            ensure!(
                scheme.is_some(),
                "for http/protobuf, {name} must start with http:// or https://"
            );
            over_http(tls, &network_error)?
        }
        Some(set) if !set.value.eq_ignore_ascii_case("grpc") => {
            bail!("{} must be grpc or http/protobuf", set.name)
        }
        _ => over_grpc(tls)?,
    };
    Ok(Some(Logged::new(exporter, network_error)))
}

fn over_grpc(tls: Option<Tls>) -> anyhow::Result<SpanExporter> {
    let exporter = SpanExporter::builder().with_tonic();
    let Some(Tls { authorities, identity }) = tls else { return Ok(exporter.build()?) };
    let mut config = match authorities {
        Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let Some(ClientPem { certificate, key }) = identity {
        config = config.identity(Identity::from_pem(certificate, key));
    }
    Ok(exporter.with_tls_config(config).build()?)
}

fn over_http(tls: Option<Tls>, network_error: &NetworkError) -> anyhow::Result<SpanExporter> {
    let provider = crate::crypto::provider();
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = match tls {
        None => config.with_root_certificates(RootCertStore::empty()).with_no_client_auth(),
        Some(Tls { authorities, identity }) => {
            let config = match authorities {
                Some(pem) => {
                    let mut roots = RootCertStore::empty();
                    roots.add_parsable_certificates(certificates(&pem));
                    config.with_root_certificates(roots)
                }
                None => config.with_native_roots()?,
            };
            match identity {
                Some(ClientPem { certificate, key }) => config.with_client_auth_cert(
                    certificates(&certificate),
                    PrivateKeyDer::from_pem_slice(&key)?,
                )?,
                None => config.with_no_client_auth(),
            }
        }
    };
    let connector =
        HttpsConnectorBuilder::new().with_tls_config(config).https_or_http().enable_http1().build();
    // The exporter applies its timeout only to a client that it makes itself.
    let timeout = (setting("TIMEOUT").and_then(|set| set.value.parse().ok()))
        .map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis);
    let client = network_error.watch(HyperClient::new(connector, timeout, None));
    let exporter = SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
    Ok(exporter.with_http_client(client).build()?)
}

/// The contents of the files that the variables name.
struct Tls {
    /// They replace the system's.
    authorities: Option<Vec<u8>>,
    identity: Option<ClientPem>,
}

struct ClientPem {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Tls {
    fn from_env() -> anyhow::Result<Self> {
        let has_certificate = |pem: &[u8]| !certificates(pem).is_empty();
        let has_key = |pem: &[u8]| PrivateKeyDer::from_pem_slice(pem).is_ok();
        let certificate = read("CLIENT_CERTIFICATE", "certificate", has_certificate)?;
        let identity = match (certificate, read("CLIENT_KEY", "unencrypted key", has_key)?) {
            (Some(certificate), Some(key)) => Some(ClientPem { certificate, key }),
            (None, None) => None,
            _ => bail!(
                "set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY, \
                 or neither"
            ),
        };
        Ok(Self { authorities: read("CERTIFICATE", "certificate", has_certificate)?, identity })
    }
}

fn read(suffix: &str, kind: &str, is_good: fn(&[u8]) -> bool) -> anyhow::Result<Option<Vec<u8>>> {
    let Some(Setting { name, value }) = setting(suffix) else { return Ok(None) };
    let pem = fs::read(value).with_context(|| format!("cannot read the file that {name} names"))?;
    ensure!(is_good(&pem), "the file that {name} names has no {kind} in PEM");
    Ok(Some(pem))
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).map_while(Result::ok).collect()
}
