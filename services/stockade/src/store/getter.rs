//! Reads single records from the primary. Those that are asked for while every connection is busy
//! share the next round trip, which begins after they were asked for.

use std::sync::Arc;

use stockade_core::{Key, Record};
use tokio::{
    sync::{Mutex, mpsc, oneshot},
    task::JoinSet,
};

use super::{Error, Store};
use crate::wire::{Failure, Result};

/// Few enough that a batch of the largest items is still read promptly.
const KEYS_A_READ: usize = 32;
/// A caller waits for room, until its deadline.
const QUEUE: usize = 1024;

type Get = (Key, oneshot::Sender<Result<Option<Record>>>);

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
        let _ = self.0.send((key.clone(), reply)).await;
        answer.await.unwrap_or_else(|_| Err(Failure::shutting_down()))
    }
}

async fn answer(store: &Store, gets: Vec<Get>) {
    let (keys, replies): (Vec<_>, Vec<_>) =
        gets.into_iter().filter(|(_, reply)| !reply.is_closed()).unzip();
    match async { store.gets.lease().await?.read(&keys).await }.await {
        Ok(found) => {
            for (found, reply) in found.into_iter().zip(replies) {
                let _ = reply.send(Ok(found.map(|found| found.record)));
            }
        }
        // A damaged record fails only its own reader.
        Err(Error::Unreadable(_)) => {
            for (key, reply) in keys.iter().zip(replies) {
                let _ =
                    reply.send(async { Ok(store.gets.lease().await?.read_one(key).await?) }.await);
            }
        }
        Err(error) => {
            let failure = Failure::from(error);
            for reply in replies {
                let _ = reply.send(Err(failure.clone()));
            }
        }
    }
}
