//! Reads libpq's connection parameters from a URL and from the `PG*` variables.
//!
//! A parameter is either honoured or refused, since one that is ignored may be the one that protects
//! the connection. No error shows a value, because a mistyped URL can put its password in any of them.

use std::collections::HashMap;

use anyhow::{Context, bail, ensure};
use percent_encoding::percent_decode_str;

use self::Values::{Any, Only, Refused};

const NOT_A_URL: &str = "is not a PostgreSQL URL such as postgres://user@host/database";
const ENCODE: &str = "percent-encode any @ / ? & or % in the user name and the password";

/// The values of a parameter that Stockade can honour.
enum Values {
    Any,
    Only(&'static [&'static str]),
    /// None, with what to do instead.
    Refused(&'static str),
}

const REMOVE: Values = Refused("remove it");

/// Each parameter's name, its variable if it has one, and its values.
const PARAMETERS: &[(&str, &str, Values)] = &[
    ("host", "PGHOST", Any),
    ("hostaddr", "PGHOSTADDR", Any),
    ("port", "PGPORT", Any),
    ("dbname", "PGDATABASE", Any),
    ("user", "PGUSER", Any),
    ("password", "PGPASSWORD", Any),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Any),
    ("application_name", "PGAPPNAME", Any),
    ("fallback_application_name", "", Any),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Any),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Only(&["disable", "random"])),
    ("sslmode", "PGSSLMODE", Any),
    ("sslrootcert", "PGSSLROOTCERT", Any),
    ("sslcrl", "PGSSLCRL", Any),
    ("sslcert", "PGSSLCERT", Any),
    ("sslkey", "PGSSLKEY", Any),
    // sqlx reads PGOPTIONS and PGPASSFILE itself.
    ("options", "", Any),
    ("passfile", "", Refused("name the file in PGPASSFILE")),
    ("statement-cache-capacity", "", Any),
    ("channel_binding", "PGCHANNELBINDING", Only(&["disable", "prefer"])),
    ("client_encoding", "", Only(&["UTF8", "utf8", "UTF-8", "utf-8"])),
    ("gssdelegation", "PGGSSDELEGATION", Only(&["0"])),
    ("gssencmode", "PGGSSENCMODE", Only(&["disable", "prefer"])),
    ("keepalives", "", Only(&["0"])),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", Only(&["3.0"])),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION", Only(&["3.0", "3.2", "latest"])),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Only(&["TLSv1", "TLSv1.1", "TLSv1.2"])),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Only(&["TLSv1.3"])),
    ("sslcertmode", "PGSSLCERTMODE", Only(&["allow"])),
    ("sslcompression", "PGSSLCOMPRESSION", Only(&["0"])),
    ("sslnegotiation", "PGSSLNEGOTIATION", Only(&["postgres"])),
    ("sslsni", "PGSSLSNI", Only(&["1"])),
    ("ssl", "", Refused("use sslmode")),
    ("requiressl", "PGREQUIRESSL", Refused("use sslmode")),
    ("sslcrldir", "PGSSLCRLDIR", Refused("put the lists in one file, and name it in sslcrl")),
    ("sslpassword", "", Refused("give sslkey a key that is not encrypted")),
    ("service", "PGSERVICE", Refused("remove it, and put the service's parameters in the URL")),
    ("require_auth", "PGREQUIREAUTH", REMOVE),
    ("requirepeer", "PGREQUIREPEER", REMOVE),
];

/// The parameters that are set.
pub struct Parameters(HashMap<&'static str, Setting>);

struct Setting {
    value: String,
    /// The name of the parameter or of the variable, whichever gave the value.
    source: &'static str,
}

impl Parameters {
    /// A variable counts only where the URL leaves its parameter out.
    pub fn read(url: &str, variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let mut parameters = Self(HashMap::new());
        parameters.read_url(url)?;
        for &(name, source, _) in PARAMETERS.iter().filter(|(_, source, _)| !source.is_empty()) {
            if let Some(value) = variable(source) {
                parameters.0.entry(name).or_insert(Setting { value, source });
            }
        }
        for (name, _, values) in PARAMETERS {
            let Some(value) = parameters.get(name) else { continue };
            let source = parameters.source(name);
            match values {
                Any => {}
                Only(values) => ensure!(
                    values.contains(&value),
                    "{source} is supported only as {}: change or remove it",
                    values.join(" or ")
                ),
                Refused(remedy) => bail!("{source} is not supported: {remedy}"),
            }
        }
        Ok(parameters)
    }

    /// An empty value asks for the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|setting| setting.value.as_str()).filter(|value| !value.is_empty())
    }

    /// What an error should call the parameter, so that the reader looks in the right place.
    pub fn source(&self, name: &'static str) -> &'static str {
        self.0.get(name).map_or(name, |setting| setting.source)
    }

    /// The meaning of a parameter that takes one of a few words.
    pub fn choice<T: Copy>(
        &self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> anyhow::Result<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| *word == value).with_context(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            format!("{} must be one of {}", self.source(name), words.join(", "))
        })?;
        Ok(Some(chosen.1))
    }

    fn set(&mut self, name: &'static str, value: String) {
        self.0.insert(name, Setting { value, source: name });
    }

    /// A general URL parser would not do, since this grammar has a list of hosts.
    fn read_url(&mut self, url: &str) -> anyhow::Result<()> {
        let (scheme, rest) = url.trim().split_once("://").context(NOT_A_URL)?;
        ensure!(matches!(scheme, "postgres" | "postgresql"), NOT_A_URL);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(!database.contains('@'), "has an @ after its host: {ENCODE}");
        let (credentials, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_port).unzip();
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports.join(",")),
            ("dbname", database),
        ] {
            if !value.is_empty() {
                self.set(name, decode(value)?);
            }
        }

        // An @ here may end a password that has a ? in it, and what follows a password may be more
        // of it.
        let mut may_be_secret = query.contains('@');
        for (index, pair) in query.split('&').enumerate().filter(|(_, pair)| !pair.is_empty()) {
            let number = index + 1;
            let (key, value) = (pair.split_once('='))
                .with_context(|| format!("its parameter number {number} has no =: {ENCODE}"))?;
            let (key, value) = (decode(key)?, decode(value)?);
            if let Some(setting) = key.strip_prefix("options[").and_then(|k| k.strip_suffix(']')) {
                let option = format!("{setting}={value}").replace('\\', r"\\").replace(' ', r"\ ");
                let earlier = self.get("options").unwrap_or_default();
                self.set("options", format!("{earlier} -c {option}"));
            } else if let Some(name) = known_name(&key) {
                may_be_secret |= name == "password";
                self.set(name, value);
            } else if may_be_secret {
                bail!("its parameter number {number} is not supported: remove it, or {ENCODE}");
            } else {
                bail!("the parameter {key} is not supported: correct or remove it");
            }
        }
        Ok(())
    }
}

/// Also takes the spellings that sqlx has for some of libpq's names.
fn known_name(key: &str) -> Option<&'static str> {
    let key = match key {
        "ssl-mode" => "sslmode",
        "ssl-root-cert" | "ssl-ca" => "sslrootcert",
        "ssl-cert" => "sslcert",
        "ssl-key" => "sslkey",
        _ => key,
    };
    PARAMETERS.iter().map(|(name, ..)| *name).find(|name| *name == key)
}

/// Splits `host`, `host:port`, `[ipv6]` or `[ipv6]:port`.
fn split_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn decode(text: &str) -> anyhow::Result<String> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    Ok(decoded.with_context(|| format!("has a % that does not encode text: {ENCODE}"))?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Parameters {
        let variables: HashMap<_, _> = variables.iter().copied().collect();
        Parameters::read(url, |name| variables.get(name).map(ToString::to_string)).unwrap()
    }

    #[test]
    fn every_part_of_a_url_is_decoded() {
        let url = "postgresql://a%20b:p@s:s+%2F@one:1,[::1],%2Ftmp:3/d%3F?ssl-ca=/a+b";
        let parameters = read(url, &[]);
        assert_eq!(
            ["user", "password", "host", "port", "dbname", "sslrootcert"]
                .map(|name| parameters.get(name).unwrap()),
            ["a b", "p@s:s+/", "one,::1,/tmp", "1,,3", "d?", "/a+b"]
        );
    }

    #[test]
    fn the_query_overrules_the_rest_of_the_url_which_overrules_the_variables() {
        let variables = [("PGHOST", "v"), ("PGUSER", "v"), ("PGPORT", "7"), ("PGSERVICE", "v")];
        let parameters = read("postgres://u@h?host=q&service=", &variables);
        assert_eq!(
            ["host", "user", "port", "service"].map(|name| parameters.get(name)),
            [Some("q"), Some("u"), Some("7"), None]
        );
        assert_eq!(["host", "port"].map(|name| parameters.source(name)), ["host", "PGPORT"]);
    }
}
