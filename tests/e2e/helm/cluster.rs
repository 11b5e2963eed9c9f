//! A real Kubernetes API server on loopback. It has no controllers and no kubelet, so it admits
//! and stores objects but runs nothing.

use std::{fs, path::PathBuf, process};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use stockade::dev::{Process, TempFolder};
use stockade_tests::harness::*;
use tokio::process::Command;

use super::NAMESPACE;
use crate::tls::self_signed;

pub struct Cluster {
    api_server: Server,
    _etcd: Server,
    _ports: [Port; 3],
    folder: TempFolder,
}

impl Cluster {
    /// Starts one whose [`NAMESPACE`] enforces the "restricted" Pod Security level.
    pub async fn start() -> Self {
        let folder = temp_folder();
        let ports = [(); 3].map(|()| Port::reserve());
        let [store, peer, api] = ports.each_ref().map(Port::address);
        let token = request_id();
        let (certificate, key) = self_signed();
        let kubeconfig = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": NAMESPACE}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("https://{api}"), "certificate-authority": "tls.crt"}}],
            "users": [{"name": "test", "user": {"token": token}}],
        });
        for (name, contents) in [
            ("tls.crt", certificate),
            ("tls.key", key),
            ("tokens.csv", format!("{token},test,test,system:masters\n")),
            ("kubeconfig", kubeconfig.to_string()),
        ] {
            fs::write(folder.path().join(name), contents).unwrap();
        }

        let spawn = |name: &str, arguments: String| {
            let mut command = process::Command::new(tool(name));
            command.args(arguments.split_whitespace()).current_dir(folder.path()).env_clear();
            let log = folder.path().join(format!("{name}.log"));
            Server::new(Process::spawn(name, &mut command, &log, Signal::SIGKILL).unwrap())
        };
        let etcd = spawn(
            "etcd",
            format!(
                "--data-dir=etcd --listen-client-urls=http://{store} --advertise-client-urls=http://{store}
                 --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
                 --initial-cluster=default=http://{peer}"
            ),
        );
        let api_server = spawn(
            "kube-apiserver",
            format!(
                "--etcd-servers=http://{store} --bind-address=127.0.0.1 --secure-port={}
                 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
                 --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv
                 --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24
                 --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key
                 --service-account-issuer=stockade-test",
                api.port()
            ),
        );

        let cluster = Self { api_server, _etcd: etcd, _ports: ports, folder };
        let ready = || async { cluster.kubectl(&["get", "--raw=/readyz"]).await.code == Some(0) };
        let process = cluster.api_server.process();
        process
            .wait_until(|| async { tokio::net::TcpStream::connect(api).await.is_ok() })
            .await
            .unwrap();
        process.wait_until(ready).await.unwrap();

        let labels = json!({
            "pod-security.kubernetes.io/enforce": "restricted",
            "pod-security.kubernetes.io/warn": "restricted",
        });
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}});
        cluster.create(&namespace).await.success();
        // A controller's job in a whole cluster.
        cluster.kubectl(&["create", "serviceaccount", "default"]).await.success();
        cluster
    }

    /// `helm` or `kubectl`, able to reach this cluster and no other.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(tool(program));
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .env("KUBECONFIG", self.file("kubeconfig"));
        command
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> Ran {
        run(self.command("kubectl").args(arguments)).await
    }

    pub async fn create(&self, object: &Value) -> Ran {
        let file = self.file(&request_id());
        fs::write(&file, object.to_string()).unwrap();
        run(self.command("kubectl").args(["create", "--filename"]).arg(file)).await
    }

    /// The object called `KIND/NAME`, if it exists.
    pub async fn get(&self, object: &str) -> Option<Value> {
        let found = self.kubectl(&["get", object, "--ignore-not-found", "--output=json"]).await;
        serde_json::from_str(&found.success()).ok()
    }

    /// Writes an object's status, as its controller would.
    pub async fn set_status(&self, object: &str, status: &Value) -> Ran {
        let patch = json!({"status": status}).to_string();
        self.kubectl(&["patch", object, "--subresource=status", "--type=merge", "--patch", &patch])
            .await
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
