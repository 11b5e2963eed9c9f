//! What a URL or a `PG*` variable asks for is done, or refused by name.

use std::{fs, os::unix::fs::PermissionsExt};

use stockade_tests::harness::*;

use super::{assert_refused, migrate};

#[tokio::test]
async fn what_cannot_be_honoured_is_refused_by_name() {
    let postgres = Postgres::start(&[]).await;
    for (query, named) in [
        ("ssl_mode=verify-full", "ssl_mode"),
        ("channel_binding=require", "channel_binding"),
        ("sslmode=verify_full", "sslmode"),
        ("sslmode=verify-ca", "sslrootcert"),
        ("sslmode=require&sslrootcert=system", "verify-full"),
        ("sslrootcert=/nowhere/ca.crt", "sslrootcert /nowhere/ca.crt"),
        ("sslcrl=/dev/null", "sslcrl"),
        ("sslkey=/dev/null", "sslcert"),
        ("ssl=true", "use sslmode"),
        ("ssl_min_protocol_version=TLSv1.3", "ssl_min_protocol_version"),
        ("gssencmode=require", "gssencmode"),
        ("require_auth=scram-sha-256", "require_auth"),
        ("target_session_attrs=standby", "target_session_attrs"),
        ("connect_timeout=0", "connect_timeout"),
        ("port=1,2", "one for each host"),
    ] {
        assert_refused(&format!("{}?{query}", postgres.url()), &[], &[named]).await;
    }
    for (variable, value) in [
        ("PGSSLMODE", "verify_full"),
        ("PGCHANNELBINDING", "require"),
        ("PGREQUIRESSL", "1"),
        ("PGREQUIREAUTH", "scram-sha-256"),
        ("PGSERVICE", "stock"),
        ("PGHOSTADDR", "nowhere"),
    ] {
        assert_refused(&postgres.url(), &[(variable, value)], &[variable]).await;
    }

    let harmless = "channel_binding=prefer&gssencmode=disable&connect_timeout=30&ssl-mode=disable";
    let overruled = [("PGCHANNELBINDING", "require"), ("PGSSLMODE", "require")];
    migrate(&format!("{}?{harmless}", postgres.url()), &overruled).await.success();
}

#[tokio::test]
async fn a_password_is_taken_from_each_place_and_never_shown() {
    let postgres = Postgres::start(&[]).await;
    postgres.execute("ALTER ROLE stockade PASSWORD 'sesame+/@ &'").await;
    postgres.put_file("pg_hba.conf", "host all all 127.0.0.1/32 scram-sha-256");
    postgres.restart().await;
    let (address, url, folder) = (postgres.address(), postgres.url(), temp_folder());
    let with = |password| format!("postgres://stockade:{password}@{address}/postgres");

    let file = folder.path().join("pgpass");
    fs::write(&file, format!("{address}:postgres:stockade:sesame+/@ &\n")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    migrate(&url, &[("PGPASSFILE", file.to_str().unwrap())]).await.success();
    migrate(&url, &[("PGPASSWORD", "sesame+/@ &")]).await.success();
    migrate(&with("sesame+%2F%40%20%26"), &[]).await.success();
    migrate(&format!("{url}?password=sesame+%2F%40%20%26"), &[]).await.success();

    for (mistyped, cause) in [
        (with("sesame"), "password authentication failed"),
        (with("sesame/sesame"), "percent-encode"),
        (with("sesame?sesame=sesame"), "percent-encode"),
        (format!("{url}?password=open&sesame=sesame"), "percent-encode"),
        (format!("{url}?sesame"), "percent-encode"),
        (format!("{url}?pasword=sesame"), "pasword"),
        (format!("{url}?sslkey=-----BEGIN%20sesame"), "sslkey"),
        (format!("host={} password=sesame", address.ip()), "not a PostgreSQL URL"),
    ] {
        let error = assert_refused(&mistyped, &[], &[cause]).await;
        assert!(!error.contains("sesame"), "{error}");
    }
}

#[tokio::test]
async fn options_reach_the_server() {
    let postgres = Postgres::start(&[]).await;
    let url = |query| format!("{}?{query}", postgres.url());
    let option = [("PGOPTIONS", "-c default_transaction_read_only=on")];

    assert_refused(&url("options=-c%20default_transaction_read_only%3Don"), &[], &["read-only"])
        .await;
    assert_refused(&url("options[default_transaction_read_only]=on"), &[], &["read-only"]).await;
    assert_refused(&postgres.url(), &option, &["read-only"]).await;
    migrate(&url("options=-c%20default_transaction_read_only%3Doff"), &option).await.success();
}

#[tokio::test]
async fn a_server_older_than_15_is_refused() {
    let postgres = Postgres::start(&[]).await;
    // The version cannot be set, so the function that reports it is shadowed.
    let pose_as_14 = "
        CREATE FUNCTION public.current_setting(text) RETURNS text LANGUAGE sql
        RETURN CASE $1 WHEN 'server_version_num' THEN '140012' ELSE pg_catalog.current_setting($1) END;
        ALTER ROLE stockade SET search_path = public, pg_catalog";
    postgres.execute(pose_as_14).await;

    assert_refused(&postgres.url(), &[], &["PostgreSQL 14", "15 or later"]).await;
}
