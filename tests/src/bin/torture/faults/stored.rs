//! What a server has stored, read from its tables, since a replica can be asked only of the primary.

use std::collections::BTreeSet;

use stockade_tests::harness::Postgres;

use crate::{
    history::{Answer, Time, Write, WriteId, request_id, write_id},
    items::{ITEMS, Item},
    run::Run,
    verdict::Promise,
};

/// So many of the run's first answers are looked for each time, since pruning takes the oldest.
const OLDEST: WriteId = 1000;

pub fn writes(run: &Run, wanted: impl Fn(WriteId, &Write) -> bool) -> BTreeSet<WriteId> {
    let writes = &run.history.borrow().writes;
    (0..writes.len()).filter(|&id| wanted(id, &writes[id])).collect()
}

/// Those of `writes` whose answers the server has.
pub async fn answers(server: &Postgres, writes: &BTreeSet<WriteId>) -> BTreeSet<WriteId> {
    let find = sqlx::query_scalar(
        "SELECT request_id FROM stockade.requests JOIN stockade.answers USING (commit_no)
         WHERE request_id = ANY ($1)",
    );
    let ids: Vec<_> = writes.iter().copied().map(request_id).collect();
    let found: Vec<String> =
        find.bind(ids).fetch_all(&mut server.connect().await).await.expect("the stored answers");
    found.iter().filter_map(|id| write_id(id)).collect()
}

/// The version of every item.
pub async fn versions(server: &Postgres) -> [u64; ITEMS] {
    let list = sqlx::query_as(
        "SELECT warehouse_id, sku_id, version FROM stockade.stock UNION ALL
         SELECT '', sku_id, (state::jsonb ->> 'version')::bigint FROM stockade.documents
         WHERE kind = 'product'",
    );
    let rows: Vec<(String, String, i64)> =
        list.fetch_all(&mut server.connect().await).await.expect("the stored versions");
    let mut versions = [0; ITEMS];
    for (warehouse, sku, version) in rows {
        versions[Item::named(&warehouse, &sku).index()] = version.unsigned_abs();
    }
    versions
}

/// Checks that the primary has the oldest answers, and all that were given `since`. The ledger
/// cannot show this, because a refusal leaves no trace there.
pub async fn answers_survive(run: &Run, fault: &str, since: Time) {
    let answered = writes(run, |id, write| {
        !matches!(write.answer, Answer::Unknown) && (id < OLDEST || write.answered > since)
    });
    let found = answers(&run.cluster.database.primary(), &answered).await;
    for id in answered {
        run.check(Promise::AnswersSurvive, found.contains(&id), None, || {
            let answer = &run.history.borrow().writes[id].answer;
            format!("after {fault}, the primary lacks {}, which got {answer:?}", request_id(id))
        });
    }
}
