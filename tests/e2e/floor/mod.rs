//! The books follow the building: zones, picked goods, batches, counts and transfers. Each step goes to
//! another replica than the one before.

// Lets clippy see that the helpers are test code too.
#![cfg(test)]

mod batches;
mod commands;
mod counts;
mod picking;
mod transfers;
mod working_day;
mod zones;

use crate::stock::calls::*;

const DAY: i64 = 86_400;

/// A call that must be refused for `expected`, with a message that has `words`.
async fn is_refused<C: Call<Response: std::fmt::Debug>>(
    client: &Client,
    request: C,
    expected: &str,
    words: &str,
) {
    let status = client.send(request).await.expect_err("the call should be refused");
    assert_eq!(reason(&status), expected, "{status:?}");
    assert!(status.message().contains(words), "{words:?} is not in {:?}", status.message());
}

/// The first line's allocations, as `location/batch quantity`, and whether they are picked.
async fn holdings(client: &Client, id: &str) -> Vec<String> {
    let describe = |held: &Allocation| {
        let picked = if held.picked { " picked" } else { "" };
        format!("{}/{} {}{picked}", held.location_id, held.batch_no, held.quantity)
    };
    reservation(client, id).await.lines[0].allocations.iter().map(describe).collect()
}
