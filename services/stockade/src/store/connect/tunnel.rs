//! Runs a sqlx connection over a TLS session that is verified here.
//!
//! sqlx always trusts the system's authorities beside those in a root file, and takes neither a TLS
//! configuration nor an open stream. So it speaks plain text to a Unix socket of this process, and a
//! task copies between that socket and the server.

use std::{io, net::SocketAddr, sync::Arc};

use nix::unistd::Uid;
use rustls::{ClientConfig, pki_types::ServerName};
use sqlx::{
    Connection, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UnixListener, UnixStream},
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use uuid::Uuid;

/// The protocol's `SSLRequest` message: its length, and a code in the place of a version.
const SSL_REQUEST: [u32; 2] = [8, 80_877_103];

pub async fn connect(
    options: PgConnectOptions,
    name: &str,
    address: SocketAddr,
    config: ClientConfig,
) -> sqlx::Result<PgConnection> {
    let server = handshake(name, address, config).await?;

    // Linux has socket names outside the file system, which a container may not be able to write.
    let folder = (!cfg!(target_os = "linux")).then(|| tempfile::tempdir_in("/tmp")).transpose()?;
    let place = match &folder {
        Some(folder) => folder.path().display().to_string(),
        None => format!("\0stockade-{}", Uuid::now_v7()),
    };
    let listener = UnixListener::bind(format!("{place}/.s.PGSQL.{}", options.get_port()))?;
    let options = options.socket(place).ssl_mode(PgSslMode::Disable);
    let accept = async {
        let (client, _) = listener.accept().await?;
        // The session may carry a client certificate, so no other account may take it over.
        if client.peer_cred()?.uid() != Uid::effective().as_raw() {
            return Err(io::Error::other("another account connected to the TLS tunnel").into());
        }
        tokio::spawn(relay(client, server));
        Ok(())
    };
    let (connection, ()) = tokio::try_join!(PgConnection::connect_with(&options), accept)?;
    Ok(connection)
}

async fn handshake(
    name: &str,
    address: SocketAddr,
    config: ClientConfig,
) -> sqlx::Result<TlsStream<TcpStream>> {
    let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    stream.write_all(SSL_REQUEST.map(u32::to_be_bytes).as_flattened()).await?;
    // Only one byte is read, so nothing that was sent in plain text can pass for a part of the session.
    match stream.read_u8().await? {
        b'S' => Ok(TlsConnector::from(Arc::new(config)).connect(name, stream).await?),
        b'N' => Err(sqlx::Error::Tls("server does not support TLS".into())),
        _ => Err(sqlx::Error::Protocol("the server did not answer the request for TLS".into())),
    }
}

/// Ends as soon as either side does, so that a dropped connection never waits for a silent server.
async fn relay(mut client: UnixStream, server: TlsStream<TcpStream>) {
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = tokio::io::split(server);
    tokio::select! {
        // A server's last message says why it closes, and must come through before a write fails.
        biased;
        _ = tokio::io::copy(&mut from_server, &mut to_client) => {}
        _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
    }
}
