//! The servers that a URL lists, and the addresses at which each is reached.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
};

use anyhow::{Context, ensure};
use sqlx::postgres::PgConnectOptions;

use super::parameters::Parameters;

const DEFAULT_PORT: u16 = 5432;

/// One entry of the lists `host`, `hostaddr` and `port`.
pub struct Host {
    /// A host name, an IP address or the folder of a Unix socket. A certificate must be for this.
    pub name: String,
    /// Given in place of a lookup of the name.
    address: Option<IpAddr>,
    pub port: u16,
}

#[derive(Clone, Copy)]
pub enum Address {
    /// The Unix socket in the folder that the host names.
    Socket,
    Tcp(SocketAddr),
}

impl Host {
    pub fn list(parameters: &Parameters) -> anyhow::Result<Vec<Self>> {
        let [names, addresses, ports] = ["host", "hostaddr", "port"]
            .map(|name| parameters.get(name).map_or(Vec::new(), |list| list.split(',').collect()));
        let count = names.len().max(addresses.len()).max(1);
        let [host, hostaddr, port] = ["host", "hostaddr", "port"].map(|n| parameters.source(n));
        ensure!(
            names.is_empty() || addresses.is_empty() || names.len() == addresses.len(),
            "{hostaddr} must list as many addresses as {host} lists names"
        );
        ensure!(
            ports.len() <= 1 || ports.len() == count,
            "{port} must list one port, or one for each host"
        );
        let host_at = |index: usize| {
            let port = entry(&ports, if ports.len() == 1 { 0 } else { index })
                .map_or(Ok(DEFAULT_PORT), str::parse)
                .ok()
                .with_context(|| format!("{port} must be a number up to 65535"))?;
            let address: Option<IpAddr> =
                (entry(&addresses, index).map(str::parse).transpose().ok())
                    .with_context(|| format!("{hostaddr} must be an IP address"))?;
            let name = match (entry(&names, index), address) {
                (Some(name), _) => name.to_owned(),
                (None, Some(address)) => address.to_string(),
                // sqlx knows the folders in which packagers put the server's socket.
                (None, None) => PgConnectOptions::new_without_pgpass().get_host().to_owned(),
            };
            let host = Self { name, address, port };
            ensure!(
                !host.is_socket() || address.is_none(),
                "{hostaddr} does not go with a Unix socket: remove one of them"
            );
            Ok(host)
        };
        (0..count).map(host_at).collect()
    }

    pub async fn resolve(&self) -> anyhow::Result<Vec<Address>> {
        if self.is_socket() {
            return Ok(vec![Address::Socket]);
        }
        if let Some(address) = self.address {
            return Ok(vec![Address::Tcp((address, self.port).into())]);
        }
        let found = tokio::net::lookup_host((self.name.as_str(), self.port)).await?;
        Ok(found.map(Address::Tcp).collect())
    }

    /// The name must say so as well as the address, so that no DNS answer can turn verification off.
    pub fn is_loopback(&self, address: SocketAddr) -> bool {
        let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
        is_loopback(address.ip())
            && (self.name.eq_ignore_ascii_case("localhost")
                || self.name.parse().is_ok_and(is_loopback))
    }

    fn is_socket(&self) -> bool {
        self.name.starts_with('/')
    }
}

fn entry<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|entry| !entry.is_empty())
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} port {}", self.name, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(url: &str) -> Vec<Host> {
        Host::list(&Parameters::read(url, |_| None).unwrap()).unwrap()
    }

    #[test]
    fn ports_are_paired_with_hosts_or_shared_by_them() {
        let shown = |url| hosts(url).iter().map(Host::to_string).collect::<Vec<_>>();
        assert_eq!(shown("postgres://a:1,b"), ["a port 1", "b port 5432"]);
        assert_eq!(shown("postgres://a,b?port=7"), ["a port 7", "b port 7"]);
        assert_eq!(shown("postgres://?hostaddr=::1"), ["::1 port 5432"]);
    }

    #[test]
    fn loopback_takes_both_a_name_and_an_address() {
        for (name, address, expected) in [
            ("localhost", "127.0.0.1:1", true),
            ("127.0.0.9", "127.0.0.9:1", true),
            ("[::1]", "[::1]:1", true),
            ("localhost", "192.0.2.1:1", false),
            ("192.0.2.1", "192.0.2.1:1", false),
            ("localhost.example", "127.0.0.1:1", false),
        ] {
            let host = &hosts(&format!("postgres://{name}"))[0];
            assert_eq!(host.is_loopback(address.parse().unwrap()), expected, "{name} {address}");
        }
    }
}
