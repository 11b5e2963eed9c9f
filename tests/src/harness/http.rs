//! Reading a replica's HTTP port: its probes and its metrics.

use std::{collections::BTreeMap, io, net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// The status code and body of `GET path`.
pub async fn http_get(address: SocketAddr, path: &str) -> io::Result<(u16, String)> {
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        // An HTTP/1.0 reply is never chunked, and ends with the connection.
        stream
            .write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())
            .await?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await?;
        let parsed = reply.split_once("\r\n\r\n").and_then(|(head, body)| {
            Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
        });
        parsed.ok_or_else(|| io::Error::other(format!("not an HTTP reply: {reply:?}")))
    };
    tokio::time::timeout(Duration::from_secs(15), exchange).await?
}

/// One scrape of `/metrics`.
#[derive(Debug)]
pub struct Metrics {
    pub text: String,
    pub samples: Vec<Sample>,
}

/// One series and its value. Label values keep their escapes.
#[derive(Debug)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

impl Metrics {
    pub fn parse(text: String) -> Self {
        let samples = (text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')))
            .map(|line| Sample::parse(line).unwrap_or_else(|| panic!("not a sample: {line}")))
            .collect();
        Self { text, samples }
    }

    /// The sum of the series with this name and at least these labels. A counter that has never
    /// risen may have no series, so none is 0.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let has = |sample: &Sample, (label, value): &(&str, &str)| {
            sample.labels.get(*label).is_some_and(|found| found == value)
        };
        (self.samples.iter())
            .filter(|sample| sample.name == name && labels.iter().all(|label| has(sample, label)))
            .fold(0.0, |sum, sample| sum + sample.value)
    }
}

impl Sample {
    fn parse(line: &str) -> Option<Self> {
        let (series, value) = line.rsplit_once(' ')?;
        let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
        let mut labels = BTreeMap::new();
        while let Some((label, after)) = rest.split_once("=\"") {
            let mut escaped = false;
            let end = after.find(|c| {
                let closes = c == '"' && !escaped;
                escaped = c == '\\' && !escaped;
                closes
            })?;
            labels.insert(label.trim_start_matches(',').to_owned(), after[..end].to_owned());
            rest = &after[end + 1..];
        }
        Some(Self { name: name.into(), labels, value: value.parse().ok()? })
    }
}
