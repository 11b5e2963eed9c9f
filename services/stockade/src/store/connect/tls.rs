//! What `sslmode` and the certificate files ask of a connection.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use rustls::CertificateError;

use super::parameters::Parameters;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

/// The TLS parameters of a URL. Its files are read anew for each connection.
pub struct Tls {
    /// Absent if the host decides it.
    mode: Option<Mode>,
    roots: Roots,
    revocations: Option<PathBuf>,
    pub identity: Option<Identity>,
}

enum Roots {
    Unnamed,
    System,
    File(PathBuf),
}

/// The client's certificate and key.
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// How one attempt to connect is protected.
#[derive(Clone, Copy)]
pub enum Protection<'a> {
    Plain,
    /// TLS with any certificate if the server offers TLS, and otherwise plain text.
    Opportunistic,
    /// TLS with any certificate.
    Unverified,
    /// TLS with a certificate for the host from one of the system's authorities.
    SystemRoots,
    RootFile(RootFile<'a>),
}

/// TLS with a certificate from an authority in one file, and from no other.
#[derive(Clone, Copy)]
pub struct RootFile<'a> {
    pub path: &'a Path,
    pub revocations: Option<&'a Path>,
    pub checks_name: bool,
}

impl Tls {
    pub fn parse(parameters: &Parameters) -> anyhow::Result<Self> {
        let mut mode = parameters.choice("sslmode", &MODES)?;
        let file = |name, default| file(parameters, name, default);
        let [sslmode, sslrootcert] = ["sslmode", "sslrootcert"].map(|name| parameters.source(name));
        let roots = if parameters.get("sslrootcert") == Some("system") {
            ensure!(
                *mode.get_or_insert(Mode::VerifyFull) == Mode::VerifyFull,
                "{sslrootcert}=system needs {sslmode}=verify-full, since public authorities certify \
                 anyone's host"
            );
            Roots::System
        } else {
            file("sslrootcert", "root.crt")?.map_or(Roots::Unnamed, Roots::File)
        };
        if mode == Some(Mode::Disable) {
            return Ok(Self { mode, roots, revocations: None, identity: None });
        }

        let has_root_file = matches!(roots, Roots::File(_));
        ensure!(
            has_root_file || mode != Some(Mode::VerifyCa),
            "{sslmode}=verify-ca needs sslrootcert: name the authority's file, or use verify-full"
        );
        ensure!(
            has_root_file || parameters.get("sslcrl").is_none(),
            "{} needs a file in sslrootcert",
            parameters.source("sslcrl")
        );
        let identity = match (file("sslcert", "postgresql.crt")?, file("sslkey", "postgresql.key")?)
        {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (None, _) if parameters.get("sslkey").is_none() => None,
            _ => bail!("a client certificate needs both sslcert and sslkey"),
        };
        Ok(Self { mode, roots, revocations: file("sslcrl", "root.crl")?, identity })
    }

    /// What to try first over TCP, and what to try if the server or its certificate is at odds with that.
    pub fn attempts(&self, is_loopback: bool) -> (Protection<'_>, Option<Protection<'_>>) {
        let mode = self.mode.unwrap_or(if is_loopback { Mode::Prefer } else { Mode::VerifyFull });
        // As in libpq, a root file has the certificate verified in every mode.
        let encrypted = match (&self.roots, mode) {
            (Roots::File(path), _) => Protection::RootFile(RootFile {
                path,
                revocations: self.revocations.as_deref(),
                checks_name: mode == Mode::VerifyFull,
            }),
            (_, Mode::VerifyCa | Mode::VerifyFull) => Protection::SystemRoots,
            (_, Mode::Prefer) => Protection::Opportunistic,
            (_, Mode::Disable | Mode::Allow | Mode::Require) => Protection::Unverified,
        };
        match mode {
            Mode::Disable => (Protection::Plain, None),
            Mode::Allow => (Protection::Plain, Some(encrypted)),
            Mode::Prefer => (encrypted, Some(Protection::Plain)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (encrypted, None),
        }
    }
}

/// The file that a parameter names, or else libpq's default file if that exists.
fn file(
    parameters: &Parameters,
    name: &'static str,
    default: &str,
) -> anyhow::Result<Option<PathBuf>> {
    let Some(path) = parameters.get(name) else {
        let default = env::home_dir().map(|home| home.join(".postgresql").join(default));
        return Ok(default.filter(|path| path.exists()));
    };
    let source = parameters.source(name);
    ensure!(!path.contains("-----BEGIN"), "{source} must be the path of a file, not its contents");
    // libpq goes on without a file that is missing, so that a typing error turns verification off.
    if parameters.get("sslmode") != Some("disable") {
        std::fs::File::open(path).with_context(|| format!("cannot read {source} {path}"))?;
    }
    Ok(Some(path.into()))
}

/// What to do about a handshake that failed.
pub fn remedy(error: &rustls::Error) -> &'static str {
    use CertificateError as Fault;
    match error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            Fault::UnknownIssuer | Fault::BadSignature => {
                "name the file of the authority that signed the server's certificate in sslrootcert"
            }
            Fault::NotValidForName | Fault::NotValidForNameContext { .. } => {
                "connect by one of the certificate's alternative names, or use sslmode=verify-ca"
            }
            Fault::UnknownRevocationStatus => {
                "sslcrl needs a list from each authority in the chain"
            }
            _ => "the server needs a current X.509 v3 certificate that is not itself an authority",
        },
        _ => "check sslcert and sslkey, and that the server has TLS 1.2 or later",
    }
}
