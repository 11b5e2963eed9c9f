//! Runs a rendered pod as a kubelet would, with a folder for its file system.

use std::{collections::BTreeMap, fs, net::SocketAddr};

use serde_json::Value;
use stockade::dev::TempFolder;
use stockade_tests::harness::*;
use tokio::process::Command;

use super::{assert_reads, items, text};

/// Each value by its Secret's name and its key.
pub type Secrets = BTreeMap<(&'static str, &'static str), String>;

pub struct Pod {
    container: Value,
    pub env: BTreeMap<String, String>,
    pub root: TempFolder,
}

impl Pod {
    /// Mounts the volumes and resolves the variables. A missing Secret or key is a failure.
    pub async fn prepare(spec: &Value, secrets: &Secrets) -> Self {
        let (container, root) = (spec["containers"][0].clone(), temp_folder());
        let rooted = |path: &str| format!("{}{path}", root.path().display());
        let secret = |name: &Value, key: &Value| {
            let found = secrets.iter().find(|((n, k), _)| name == n && key == k);
            found.unwrap_or_else(|| panic!("no key {key} in a Secret {name}")).1.clone()
        };

        for mount in items(&container["volumeMounts"]) {
            let volume =
                items(&spec["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
            let Value::Object(source) = &volume.unwrap()["secret"] else { panic!("not a Secret") };
            let (name, folder) = (&source["secretName"], rooted(text(&mount["mountPath"])));
            let files: Vec<_> = match source.get("items") {
                Some(chosen) => items(chosen)
                    .iter()
                    .map(|item| (text(&item["path"]), secret(name, &item["key"])))
                    .collect(),
                None => secrets
                    .iter()
                    .filter(|((n, _), _)| name == n)
                    .map(|((_, key), value)| (*key, value.clone()))
                    .collect(),
            };
            fs::create_dir_all(&folder).unwrap();
            for (file, contents) in files {
                fs::write(format!("{folder}/{file}"), contents).unwrap();
            }
        }

        let mut env = BTreeMap::new();
        for variable in items(&container["env"]) {
            let from = &variable["valueFrom"];
            let value = match variable["value"].as_str() {
                Some(path) if path.starts_with('/') => rooted(path),
                Some(value) => value.into(),
                None if from["fieldRef"]["fieldPath"] == "metadata.name" => "pod-0".into(),
                None => secret(&from["secretKeyRef"]["name"], &from["secretKeyRef"]["key"]),
            };
            env.insert(text(&variable["name"]).to_owned(), value);
        }
        assert_reads(&[text(&container["args"][0])], env.keys()).await;
        Self { container, env, root }
    }

    pub fn command(&self) -> Command {
        let mut command = stockade();
        command.args(items(&self.container["args"]).iter().map(text)).env_clear().envs(&self.env);
        command
    }

    /// Where a named port is reached.
    pub fn address(&self, name: &str) -> SocketAddr {
        let port =
            items(&self.container["ports"]).iter().find(|port| port["name"] == name).unwrap();
        format!("127.0.0.1:{}", port["containerPort"]).parse().unwrap()
    }

    /// Whether `startupProbe`, `readinessProbe` or `livenessProbe` passes now.
    pub async fn passes(&self, probe: &str) -> bool {
        let get = &self.container[probe]["httpGet"];
        let reply = http_get(self.address(text(&get["port"])), text(&get["path"])).await;
        matches!(reply, Ok((200..400, _)))
    }
}
