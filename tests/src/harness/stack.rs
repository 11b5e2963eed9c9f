//! A whole deployment: a migrated PostgreSQL, a Redis, perhaps a standby, and replicas.

use parking_lot::Mutex;
use tonic::transport::ClientTlsConfig;

use super::{
    Postgres, Redis, Replica, eventually_eq,
    replica::{Credentials, Env},
    run, stockade,
};

/// Describes a [`Stack`]. The default is one replica with Redis.
#[must_use]
pub struct StackBuilder {
    replicas: usize,
    redis: bool,
    standby: bool,
    postgres_settings: Vec<String>,
    redis_settings: Vec<String>,
    env: Env,
    credentials: Credentials,
}

impl StackBuilder {
    /// May be 0, for a test that adds its own behind proxies.
    pub fn replicas(self, replicas: usize) -> Self {
        Self { replicas, ..self }
    }

    pub fn without_redis(self) -> Self {
        Self { redis: false, ..self }
    }

    /// Adds a streaming standby, and gives the replicas its URL.
    pub fn with_standby(self) -> Self {
        Self { standby: true, ..self }
    }

    /// A `name=value` setting of PostgreSQL.
    pub fn postgres_setting(mut self, setting: &str) -> Self {
        self.postgres_settings.push(setting.into());
        self
    }

    /// A line of redis.conf.
    pub fn redis_setting(mut self, line: &str) -> Self {
        self.redis_settings.push(line.into());
        self
    }

    /// A variable of every replica. It overrides the harness's own.
    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// The token that the replicas' clients, commands and [`Stack::finish`] present.
    pub fn token(mut self, token: &str) -> Self {
        self.credentials.token = Some(token.into());
        self
    }

    /// The replicas' clients connect with TLS.
    pub fn client_tls(mut self, tls: ClientTlsConfig) -> Self {
        self.credentials.tls = Some(tls);
        self
    }

    /// Starts everything, and returns when every replica is ready.
    pub async fn start(self) -> Stack {
        let postgres = Postgres::start(&borrowed(&self.postgres_settings)).await;
        let mut env = vec![("STOCKADE_DATABASE_URL".to_owned(), postgres.url())];
        run(stockade().arg("migrate").envs(env.clone())).await.success();

        let redis = if self.redis {
            Some(Redis::start(&borrowed(&self.redis_settings)).await)
        } else {
            None
        };
        let standby = if self.standby { Some(postgres.start_standby().await) } else { None };
        env.extend(redis.iter().map(|redis| ("STOCKADE_REDIS_URL".into(), redis.url())));
        env.extend(standby.iter().map(|standby| ("STOCKADE_STANDBY_URL".into(), standby.url())));
        env.extend(self.env);

        let credentials = self.credentials;
        let stack =
            Stack { replicas: Mutex::default(), redis, standby, postgres, env, credentials };
        let starting: Vec<_> = (0..self.replicas).map(|_| stack.spawn_replica(&[])).collect();
        for replica in starting {
            replica.ready().await;
        }
        stack
    }
}

fn borrowed(settings: &[String]) -> Vec<&str> {
    settings.iter().map(String::as_str).collect()
}

/// Running processes, which stop when it is dropped. End a test with [`finish`](Self::finish).
pub struct Stack {
    replicas: Mutex<Vec<Replica>>,
    redis: Option<Redis>,
    standby: Option<Postgres>,
    postgres: Postgres,
    env: Env,
    credentials: Credentials,
}

impl Stack {
    pub fn builder() -> StackBuilder {
        StackBuilder {
            replicas: 1,
            redis: true,
            standby: false,
            postgres_settings: Vec::new(),
            redis_settings: Vec::new(),
            env: Env::new(),
            credentials: Credentials::default(),
        }
    }

    /// One replica, with Redis.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    pub fn postgres(&self) -> &Postgres {
        &self.postgres
    }

    pub fn redis(&self) -> &Redis {
        self.redis.as_ref().expect("the stack has a Redis")
    }

    pub fn standby(&self) -> &Postgres {
        self.standby.as_ref().expect("the stack has a standby")
    }

    /// The replicas count from 0, in the order in which they were added.
    pub fn replica(&self, index: usize) -> Replica {
        self.replicas.lock()[index].clone()
    }

    pub fn replicas(&self) -> Vec<Replica> {
        self.replicas.lock().clone()
    }

    /// Starts another replica and waits until it is ready. `env` overrides the stack's, as in
    /// `("STOCKADE_DATABASE_URL", &stack.postgres().url_via(&proxy))`; an empty value unsets.
    pub async fn add_replica(&self, env: &[(&str, &str)]) -> Replica {
        let replica = self.spawn_replica(env);
        replica.ready().await;
        replica
    }

    /// [`add_replica`](Self::add_replica) without the wait.
    pub fn spawn_replica(&self, env: &[(&str, &str)]) -> Replica {
        let own = env.iter().map(|&(name, value)| (name.into(), value.into()));
        let env = self.env.iter().cloned().chain(own).collect();
        let mut replicas = self.replicas.lock();
        let name = format!("replica-{}", replicas.len());
        let replica = Replica::spawn(name, env, self.credentials.clone());
        replicas.push(replica.clone());
        replica
    }

    /// Asserts that the ledger verifies and that no replica panicked, then stops everything.
    pub async fn finish(self) {
        let verifier = self.ready_replica().await;
        // Its pool may still hold connections that the test broke.
        let mut found = Vec::new();
        eventually_eq(Ok(()), async || {
            found = verifier.discrepancies().await.map_err(|status| status.to_string())?;
            Ok::<_, String>(())
        })
        .await;
        assert!(found.is_empty(), "the ledger does not verify: {found:#?}");
        for replica in self.replicas() {
            let log = replica.log();
            let panic =
                log.find("panicked at").map(|at| log[at..].lines().take(3).collect::<Vec<_>>());
            assert_eq!(panic, None, "{} panicked", replica.name());
        }
    }

    /// The newest replica that is ready, or else a new one.
    async fn ready_replica(&self) -> Replica {
        for replica in self.replicas().into_iter().rev() {
            if replica.is_ready().await {
                return replica;
            }
        }
        self.add_replica(&[]).await
    }
}
