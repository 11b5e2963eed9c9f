//! Three replicas, PostgreSQL and Redis, with a proxy on every link between them.

use std::cell::Cell;

use stockade_tests::harness::{Client, Proxy, Replica, Stack};
use tokio::runtime::Handle;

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

pub struct Cluster {
    pub nodes: Vec<Node>,
    pub stack: Stack,
}

impl Cluster {
    /// The proxies run on `links`, so that busy clients do not lengthen the replicas' transactions.
    pub async fn start(links: &Handle) -> Self {
        // A short log keeps PostgreSQL's own crash recovery from taking up the run.
        let stack =
            Stack::builder().replicas(0).postgres_setting("max_wal_size=192MB").start().await;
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
        Self { nodes, stack }
    }
}
