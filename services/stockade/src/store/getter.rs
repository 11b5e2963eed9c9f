//! Reads single records from the primary. Those that are asked for while every connection is busy
//! share the next round trip, which begins after they were asked for.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use stockade_core::{Key, Record};
use tokio::{
    sync::{Mutex, mpsc, oneshot},
    task::JoinSet,
};

use super::{
    error::{Error, Result},
    pools::Store,
};

/// Few enough that a batch of the largest items is still read promptly.
const KEYS_A_READ: usize = 32;
const QUEUE: usize = 1024;
/// While the primary hangs, a queue would otherwise take many timeouts to clear.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

struct Get {
    key: Key,
    asked: Instant,
    reply: oneshot::Sender<Result<Option<Record>>>,
}

#[derive(Clone)]
pub struct Getter(mpsc::Sender<Get>);

impl Getter {
    pub fn start(store: &Arc<Store>, connections: usize, tasks: &mut JoinSet<()>) -> Self {
        let (sender, queue) = mpsc::channel(QUEUE);
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..connections {
            let (store, queue) = (store.clone(), queue.clone());
            tasks.spawn(async move {
                let mut gets = Vec::new();
                while queue.lock().await.recv_many(&mut gets, KEYS_A_READ).await > 0 {
                    answer(&store, std::mem::take(&mut gets)).await;
                }
            });
        }
        Self(sender)
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Record>> {
        let (reply, answer) = oneshot::channel();
        // If the workers are gone, so is `reply`.
        let _ = self.0.send(Get { key: key.clone(), asked: Instant::now(), reply }).await;
        answer
            .await
            .unwrap_or_else(|_| Err(Error::Unavailable("this replica is shutting down".into())))
    }
}

async fn answer(store: &Store, gets: Vec<Get>) {
    let (mut keys, mut replies) = (Vec::new(), Vec::new());
    for Get { key, asked, reply } in gets {
        if asked.elapsed() > LONGEST_WAIT {
            let _ = reply.send(Err(Error::Busy));
        } else if !reply.is_closed() {
            keys.push(key);
            replies.push(reply);
        }
    }
    let (mut keys, mut replies) = (&keys[..], replies.into_iter());
    while !keys.is_empty() {
        match async { store.gets.get().await?.read(keys).await }.await {
            Ok(found) => {
                keys = &keys[found.len()..];
                for (found, reply) in found.into_iter().zip(&mut replies) {
                    let record = found.map(|found| found.map(|found| found.record));
                    let _ = reply.send(record.map_err(Error::from));
                }
            }
            Err(error) => return replies.for_each(|reply| _ = reply.send(Err(error.clone()))),
        }
    }
}
