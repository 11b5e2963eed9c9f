//! TLS to PostgreSQL.

use std::fs;

use rcgen::{
    CertificateRevocationListParams, KeyIdMethod, RevokedCertParams, SerialNumber, date_time_ymd,
};
use stockade::dev::TempFolder;
use stockade_tests::harness::*;

use super::{assert_refused, migrate, receive_one};
use crate::tls::{Authority, Issued};

/// A host that is not loopback by its name. The URL gives its address, so it is never looked up.
const REMOTE: &str = "db.example";

/// A migrated database, and the files of the authority that certifies it and of one that does not.
struct Site {
    stack: Stack,
    authority: Authority,
    ours: String,
    theirs: String,
    folder: TempFolder,
}

impl Site {
    async fn start() -> Self {
        let stack = Stack::builder().replicas(0).without_redis().start().await;
        let (authority, folder) = (Authority::new("ours"), temp_folder());
        let ours = write(&folder, "ours.crt", &authority.pem());
        let theirs = write(&folder, "theirs.crt", &Authority::new("theirs").pem());
        Self { stack, authority, ours, theirs, folder }
    }

    async fn certified_for(host: &str) -> Self {
        let site = Self::start().await;
        site.serve(site.authority.issue(host)).await;
        site
    }

    async fn serve(&self, (certificate, key): Issued) {
        let postgres = self.stack.postgres();
        postgres.put_file("server.crt", certificate);
        postgres.put_file("server.key", key);
        postgres.execute("ALTER SYSTEM SET ssl = on").await;
        postgres.restart().await;
    }

    async fn admit(&self, rules: &str) {
        self.stack.postgres().put_file("pg_hba.conf", rules);
        self.stack.postgres().restart().await;
    }

    fn url(&self, host: &str, query: &str) -> String {
        let port = self.stack.postgres().address().port();
        format!("postgres://stockade@{host}:{port}/postgres?hostaddr=127.0.0.1&{query}")
    }
}

fn write(folder: &TempFolder, name: &str, contents: &str) -> String {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, contents).unwrap();
    path.to_str().unwrap().into()
}

#[tokio::test]
async fn with_no_sslmode_a_host_beyond_loopback_is_verified() {
    let site = Site::start().await;
    let (url, system) = (site.url(REMOTE, ""), [("SSL_CERT_FILE", &*site.ours)]);
    let with_root = site.url(REMOTE, &format!("sslrootcert={}", site.ours));

    for url in [&url, &with_root] {
        assert_refused(url, &[], &[REMOTE, "does not support TLS", "sslmode=disable"]).await;
    }
    migrate(&site.url(REMOTE, "sslmode=disable"), &[]).await.success();
    migrate(&site.url("localhost", ""), &[]).await.success();

    site.serve(site.authority.issue("another.example")).await;
    assert_refused(&url, &system, &["not valid for name"]).await;
    assert_refused(&with_root, &[], &["not valid for name", "verify-ca"]).await;
    migrate(&site.url("localhost", ""), &[]).await.success();

    site.serve(site.authority.issue(REMOTE)).await;
    assert_refused(&url, &[], &["UnknownIssuer", "sslrootcert"]).await;
    migrate(&url, &system).await.success();
    migrate(&with_root, &[]).await.success();
}

#[tokio::test]
async fn a_root_file_replaces_the_systems_authorities() {
    let site = Site::certified_for(REMOTE).await;
    for mode in ["verify-full", "verify-ca", "require"] {
        let url = |root| site.url(REMOTE, &format!("sslmode={mode}&sslrootcert={root}"));
        assert_refused(&url(&site.theirs), &[("SSL_CERT_FILE", &site.ours)], &["UnknownIssuer"])
            .await;
        migrate(&url(&site.ours), &[]).await.success();
    }
}

#[tokio::test]
async fn require_checks_the_authority_if_there_is_a_root_file_and_never_the_name() {
    let site = Site::certified_for("another.example").await;
    let url = site.url(REMOTE, "sslmode=require");

    assert_refused(&url, &[("PGSSLROOTCERT", &site.theirs)], &["UnknownIssuer"]).await;
    migrate(&url, &[("PGSSLROOTCERT", &site.ours)]).await.success();
    migrate(&url, &[]).await.success();

    let home = [("HOME", site.folder.path().to_str().unwrap())];
    write(&site.folder, ".postgresql/root.crt", &Authority::new("theirs").pem());
    assert_refused(&url, &home, &["UnknownIssuer"]).await;
    write(&site.folder, ".postgresql/root.crt", "not a certificate");
    assert_refused(&url, &home, &["root.crt", "PEM"]).await;
}

#[tokio::test]
async fn sslrootcert_system_verifies_even_on_loopback() {
    let site = Site::certified_for("localhost").await;
    let (url, system) =
        (site.url("localhost", "sslrootcert=system"), ("SSL_CERT_FILE", &*site.ours));

    assert_refused(&url, &[], &["UnknownIssuer"]).await;
    assert_refused(
        &site.url("127.0.0.1", "sslrootcert=system"),
        &[system],
        &["not valid for name"],
    )
    .await;
    migrate(&url, &[system]).await.success();
    migrate(&site.url("localhost", ""), &[system, ("PGSSLROOTCERT", "system")]).await.success();
}

#[tokio::test]
async fn allow_and_prefer_try_the_other_way_when_the_server_insists() {
    let site = Site::certified_for(REMOTE).await;
    let url = |mode| site.url(REMOTE, &format!("sslmode={mode}"));

    site.admit("hostssl all all 127.0.0.1/32 trust").await;
    migrate(&url("allow"), &[]).await.success();
    assert_refused(&url("disable"), &[], &["pg_hba.conf"]).await;
    let wrong_root = [("PGSSLROOTCERT", &*site.theirs)];
    assert_refused(&url("prefer"), &wrong_root, &["UnknownIssuer", "pg_hba.conf"]).await;

    site.admit("hostnossl all all 127.0.0.1/32 trust").await;
    migrate(&url("prefer"), &[]).await.success();
    assert_refused(&url("require"), &[], &["pg_hba.conf"]).await;
}

#[tokio::test]
async fn a_client_certificate_is_presented_whoever_vouches_for_the_server() {
    let site = Site::certified_for(REMOTE).await;
    site.stack.postgres().put_file("clients.crt", site.authority.pem());
    site.stack.postgres().execute("ALTER SYSTEM SET ssl_ca_file = 'clients.crt'").await;
    site.admit("hostssl all all 127.0.0.1/32 trust clientcert=verify-ca").await;
    let (certificate, key) = site.authority.issue("client");
    let certificate = write(&site.folder, ".postgresql/postgresql.crt", &certificate);
    let key = write(&site.folder, ".postgresql/postgresql.key", &key);
    let (system, home) = (("SSL_CERT_FILE", &*site.ours), site.folder.path().to_str().unwrap());

    for root in ["system", &site.ours] {
        let url = site.url(REMOTE, &format!("sslrootcert={root}"));
        assert_refused(&url, &[system], &["client certificate"]).await;
        migrate(&format!("{url}&sslcert={certificate}&sslkey={key}"), &[system]).await.success();
        migrate(&url, &[system, ("HOME", home)]).await.success();
    }
}

#[tokio::test]
async fn a_revoked_certificate_is_refused() {
    let site = Site::start().await;
    site.serve(site.authority.issue_numbered(REMOTE, Some(7.into()))).await;
    let revoking = |serial: u64| {
        let revoked = RevokedCertParams {
            serial_number: SerialNumber::from(serial),
            revocation_time: date_time_ymd(2000, 1, 1),
            reason_code: None,
            invalidity_date: None,
        };
        let list = CertificateRevocationListParams {
            this_update: date_time_ymd(2000, 1, 1),
            next_update: date_time_ymd(3000, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: vec![revoked],
            key_identifier_method: KeyIdMethod::Sha256,
        };
        let list = list.signed_by(&site.authority.0).unwrap().pem().unwrap();
        let file = write(&site.folder, "root.crl", &list);
        site.url(REMOTE, &format!("sslmode=verify-full&sslrootcert={}&sslcrl={file}", site.ours))
    };

    assert_refused(&revoking(7), &[], &["Revoked"]).await;
    migrate(&revoking(8), &[]).await.success();
}

#[tokio::test]
async fn a_rotated_authority_is_picked_up_without_a_restart() {
    let site = Site::certified_for(REMOTE).await;
    let url = site.url(REMOTE, &format!("sslmode=verify-full&sslrootcert={}", site.ours));
    let replica = site.stack.add_replica(&[("STOCKADE_DATABASE_URL", &url)]).await;
    receive_one(&replica).await;

    let next = Authority::new("next");
    site.serve(next.issue(REMOTE)).await;
    eventually("it logs why", async || replica.log().contains("UnknownIssuer")).await;
    eventually("it is unready", async || !replica.is_ready().await).await;
    fs::write(&site.ours, next.pem()).unwrap();

    receive_one(&replica).await;
    let postgres = site.stack.postgres();
    assert_eq!(postgres.number("SELECT on_hand::bigint FROM stockade.stock").await, 2);
    let sessions = "SELECT count(*) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                    WHERE application_name = 'stockade' AND";
    assert!(postgres.number(&format!("{sessions} ssl")).await > 0);
    assert_eq!(postgres.number(&format!("{sessions} NOT ssl")).await, 0);
    site.stack.finish().await;
}

#[tokio::test]
async fn a_verified_connection_carries_large_writes_and_outlasts_a_silent_link() {
    let site = Site::certified_for("127.0.0.1").await;
    let link = Proxy::start(site.stack.postgres().address()).await;
    let url = site.stack.postgres().url_via(&link);
    let url = format!("{url}?sslmode=verify-full&sslrootcert={}", site.ours);
    let replica = site.stack.add_replica(&[("STOCKADE_DATABASE_URL", &url)]).await;
    let mut receipt = receive("X", 1);
    receipt.lines = (0..1_000).flat_map(|sku| receive(&format!("S{sku}"), 5).lines).collect();
    eventually("it is received", async || replica.send(receipt.clone()).await.is_ok()).await;

    link.black_hole();
    eventually("it is unready", async || !replica.is_ready().await).await;
    link.heal();

    receive_one(&replica).await;
    assert_eq!(
        site.stack.postgres().number("SELECT sum(on_hand)::bigint FROM stockade.stock").await,
        5_001
    );
    site.stack.finish().await;
}
