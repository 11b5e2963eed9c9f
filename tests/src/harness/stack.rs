//! A whole deployment: a migrated PostgreSQL, a Redis, perhaps a standby, and replicas.

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use tonic::transport::ClientTlsConfig;

use super::{
    Postgres, Redis, Replica, eventually_eq,
    programs::stockade_at,
    replica::{Credentials, Env},
    run, stockade_bin,
};

/// Describes a [`Stack`]. The default is one replica with Redis.
#[must_use]
#[allow(clippy::struct_excessive_bools, reason = "each is an option of its own")]
pub struct StackBuilder {
    replicas: usize,
    redis: bool,
    standby: bool,
    synchronous_standby: bool,
    fake_clock: bool,
    program: Option<PathBuf>,
    dump: Option<PathBuf>,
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

    /// Adds a standby that every commit waits for. The replicas get its URL only if
    /// [`with_standby`](Self::with_standby) is asked for too.
    pub fn with_synchronous_standby(self) -> Self {
        Self { synchronous_standby: true, ..self }
    }

    /// Runs PostgreSQL under libfaketime, for [`Postgres::step_clock`].
    pub fn with_fake_clock(self) -> Self {
        Self { fake_clock: true, ..self }
    }

    /// Migrates and serves with another build of `stockade`, until [`Stack::upgrade`].
    pub fn program(self, program: PathBuf) -> Self {
        Self { program: Some(program), ..self }
    }

    /// Loads a dump in plain SQL before it migrates.
    pub fn dump(self, dump: PathBuf) -> Self {
        Self { dump: Some(dump), ..self }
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
        let settings = borrowed(&self.postgres_settings);
        let postgres = Arc::new(if self.fake_clock {
            Postgres::start_with_fake_clock(&settings).await
        } else {
            Postgres::start(&settings).await
        });
        let mut env = vec![("STOCKADE_DATABASE_URL".to_owned(), postgres.url())];
        if let Some(dump) = &self.dump {
            let mut psql = tokio::process::Command::new(postgres.program("psql"));
            psql.args(["--set=ON_ERROR_STOP=1", "--dbname", &postgres.url(), "--file"]).arg(dump);
            run(&mut psql).await.success();
        }
        let program = self.program.unwrap_or_else(|| stockade_bin().into());
        run(stockade_at(&program).arg("migrate").envs(env.clone())).await.success();

        let redis = if self.redis {
            Some(Redis::start(&borrowed(&self.redis_settings)).await)
        } else {
            None
        };
        let standby = if self.synchronous_standby {
            Some(postgres.start_synchronous_standby().await)
        } else if self.standby {
            Some(postgres.start_standby().await)
        } else {
            None
        };
        env.extend(redis.iter().map(|redis| ("STOCKADE_REDIS_URL".into(), redis.url())));
        let for_reads = standby.iter().filter(|_| self.standby);
        env.extend(for_reads.map(|standby| ("STOCKADE_STANDBY_URL".into(), standby.url())));
        env.extend(self.env);

        let (program, credentials) = (Mutex::new(program), self.credentials);
        let stack = Stack {
            replicas: Mutex::default(),
            redis,
            standby,
            postgres,
            program,
            env,
            credentials,
        };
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
    postgres: Arc<Postgres>,
    /// What new replicas run.
    program: Mutex<PathBuf>,
    env: Env,
    credentials: Credentials,
}

impl Stack {
    pub fn builder() -> StackBuilder {
        StackBuilder {
            replicas: 1,
            redis: true,
            standby: false,
            synchronous_standby: false,
            fake_clock: false,
            program: None,
            dump: None,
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

    /// A handle on [`postgres`](Self::postgres), for keeping it beside the servers that succeed it.
    pub fn shared_postgres(&self) -> Arc<Postgres> {
        self.postgres.clone()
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

    /// Migrates with this checkout's build, which replicas that are added from now on run.
    pub async fn upgrade(&self) {
        *self.program.lock() = stockade_bin().into();
        let mut migrate = stockade_at(stockade_bin());
        run(migrate.args(["migrate", "--database-url", &self.postgres.url()])).await.success();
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
        let replica =
            Replica::spawn(name, self.program.lock().clone(), env, self.credentials.clone());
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
