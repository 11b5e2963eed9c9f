//! TLS and mutual TLS from callers, and certificates that are swapped while it runs.

use std::{fs, os::unix::fs::symlink};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SerialNumber,
};
use stockade::dev::TempFolder;
use stockade_tests::harness::*;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::access::Tokens;

/// A certificate for loopback that is its own authority, and its key, in PEM.
pub fn self_signed() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

pub struct Authority(pub CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
pub type Issued = (String, String);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, host: &str) -> Issued {
        self.issue_numbered(host, None)
    }

    pub fn issue_numbered(&self, host: &str, serial_number: Option<SerialNumber>) -> Issued {
        let mut params = CertificateParams::new([host.into()]).unwrap();
        params.serial_number = serial_number;
        let key = KeyPair::generate().unwrap();
        (params.signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem())
    }

    /// A client that trusts this authority alone.
    fn trusted(&self) -> ClientTlsConfig {
        ClientTlsConfig::new().ca_certificate(Certificate::from_pem(self.0.pem()))
    }

    fn identity(&self) -> Identity {
        let (certificate, key) = self.issue("client");
        Identity::from_pem(certificate, key)
    }
}

/// Files as Kubernetes mounts a Secret: each is a link into `..data`, a link that is swapped.
struct Secret(TempFolder);

impl Secret {
    const FILES: [&str; 3] = ["tls.crt", "tls.key", "ca.crt"];

    fn mount(server: &Issued, clients: &Authority) -> Self {
        let secret = Self(temp_folder());
        for name in Self::FILES {
            symlink(format!("..data/{name}"), secret.path(name)).unwrap();
        }
        secret.swap(server, clients);
        secret
    }

    fn swap(&self, (certificate, key): &Issued, clients: &Authority) {
        let folder = self.0.path().join(request_id());
        fs::create_dir(&folder).unwrap();
        for (name, contents) in Self::FILES.iter().zip([certificate, key, &clients.0.pem()]) {
            fs::write(folder.join(name), contents).unwrap();
        }
        symlink(folder, self.path("..next")).unwrap();
        fs::rename(self.path("..next"), self.path("..data")).unwrap();
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn served_by(&self, stack: StackBuilder) -> StackBuilder {
        (stack.without_redis())
            .env("STOCKADE_TLS_CERT_FILE", self.path("tls.crt"))
            .env("STOCKADE_TLS_KEY_FILE", self.path("tls.key"))
    }
}

/// Whether a new connection with these settings gets as far as an answer from Stockade.
async fn gets_in(replica: &Replica, tls: ClientTlsConfig) -> bool {
    let answer = Client::new(&replica.endpoint(), Some(tls)).send(display("X")).await;
    answer.err().is_none_or(|status| !reason(&status).is_empty())
}

#[tokio::test]
async fn a_certificate_is_swapped_without_a_restart_and_a_broken_one_is_not() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let secret = Secret::mount(&old.issue("127.0.0.1"), &old);
    let stack = secret.served_by(Stack::builder()).client_tls(old.trusted()).start().await;
    let replica = stack.replica(0);
    replica.send(receive("X", 1)).await.unwrap();
    let plain = Client::new(&format!("http://{}", replica.address()), None);
    assert_eq!(reason(&plain.send(display("X")).await.unwrap_err()), "");
    assert!(!gets_in(&replica, new.trusted()).await);

    let (certificate, key) = new.issue("127.0.0.1");
    for (broken, cause) in [
        ((certificate.clone(), new.issue("other").1), "the key does not go with the certificate"),
        (
            (certificate[..200].into(), new.issue("other").1),
            "the certificate file is not whole PEM",
        ),
        ((key.clone(), new.issue("other").1), "the certificate file has no certificate"),
        ((certificate.clone(), String::new()), "the key file has no unencrypted private key"),
    ] {
        secret.swap(&broken, &old);
        eventually(cause, async || replica.log().contains(cause)).await;
        assert!(gets_in(&replica, old.trusted()).await);
    }
    assert!(!replica.log().contains(key.lines().nth(1).unwrap()));

    secret.swap(&(certificate, key), &old);
    eventually("the new one is served", async || gets_in(&replica, new.trusted()).await).await;
    assert!(!gets_in(&replica, old.trusted()).await);
    // This connection is from before the swap.
    assert_eq!(replica.stock("X").await, (1, 0, 1));
    stack.finish().await;
}

#[tokio::test]
async fn mutual_tls_takes_a_certificate_and_still_a_token() {
    let (servers, old, new) = (Authority::new("us"), Authority::new("old"), Authority::new("new"));
    let (tokens, issued) = (Tokens::new(), servers.issue("127.0.0.1"));
    let secret = Secret::mount(&issued, &old);
    let certified_by = |authority: &Authority| servers.trusted().identity(authority.identity());
    let stack = (secret.served_by(tokens.stack().await))
        .env("STOCKADE_TLS_CLIENT_CA_FILE", secret.path("ca.crt"))
        .client_tls(certified_by(&old));
    let stack = stack.start().await;
    let replica = stack.replica(0);

    replica.send(receive("X", 1)).await.unwrap();
    assert_eq!(refusal(replica.with_token(None).send(display("X")).await), "UNAUTHENTICATED");
    assert!(!gets_in(&replica, servers.trusted()).await);
    assert!(!gets_in(&replica, certified_by(&new)).await);

    secret.swap(&issued, &new);
    eventually("the new one is trusted", async || gets_in(&replica, certified_by(&new)).await)
        .await;
    assert!(!gets_in(&replica, certified_by(&old)).await);
    stack.finish().await;
}
