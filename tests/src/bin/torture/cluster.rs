//! Three replicas, PostgreSQL and Redis, with a proxy on each of a replica's links.

use std::cell::Cell;

use stockade_tests::harness::{Client, Proxy, Replica, Stack, StackBuilder};
use tokio::runtime::Handle;

use crate::database::{self, Database};

pub const REPLICAS: usize = 3;

pub struct Node {
    pub replica: Replica,
    /// Reaches the replica through `client_link`.
    pub client: Client,
    pub client_link: Proxy,
    pub database_link: Proxy,
    pub redis_link: Proxy,
    /// Rises when the process is killed, and again when the next is started.
    pub life: Cell<u32>,
}

impl Node {
    /// Kills the replica, and starts another after `pause`.
    pub async fn restart_after(&self, pause: impl Future<Output = ()>) {
        self.life.update(|life| life + 1);
        self.replica.kill().await;
        pause.await;
        self.life.update(|life| life + 1);
        self.replica.respawn().await;
    }
}

pub struct Cluster {
    pub nodes: Vec<Node>,
    pub database: Database,
    /// Its PostgreSQL is only the first primary.
    pub stack: Stack,
}

impl Cluster {
    /// The proxies run on `links`, so that busy clients do not lengthen the replicas' transactions.
    pub async fn start(links: &Handle) -> Self {
        let builder = Stack::builder().replicas(0).with_fake_clock();
        let stack = database::SETTINGS
            .into_iter()
            .fold(builder, StackBuilder::postgres_setting)
            .start()
            .await;
        let database = Database::start(stack.shared_postgres()).await;
        let proxy = async |target| links.spawn(Proxy::start(target)).await.expect("a proxy");
        let mut nodes = Vec::new();
        for _ in 0..REPLICAS {
            let database_link = proxy(stack.postgres().address()).await;
            let redis_link = proxy(stack.redis().address()).await;
            let env = [
                ("STOCKADE_DATABASE_URL", &*stack.postgres().url_via(&database_link)),
                ("STOCKADE_REDIS_URL", &*stack.redis().url_via(&redis_link)),
            ];
            let replica = stack.add_replica(&env).await;
            let client_link = proxy(replica.address()).await;
            let client = Client::new(&format!("http://{}", client_link.address()), None);
            let life = Cell::new(0);
            nodes.push(Node { replica, client, client_link, database_link, redis_link, life });
        }
        Self { nodes, database, stack }
    }
}
