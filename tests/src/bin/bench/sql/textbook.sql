-- Optimistic locking as it is taught: look for a retry, read the version, update if it still holds.
-- The loser of a race writes no journal entry, and only entries are counted.
\set sku random(1, :skus)
\set request random(1, 4000000000000000000)
BEGIN;
SELECT entry_id FROM plain.journal WHERE request_id = 'r' || :request;
SELECT version AS seen FROM plain.balance
WHERE owner_id = 1 AND warehouse_id = 1 AND location_id = 1 AND sku_id = :sku AND batch_no = '' \gset
\set new_version 0
UPDATE plain.balance
SET free = free - 1, held = held + 1, version = version + 1,
    request_id = 'r' || :request, biz_no = 'b' || :request, change_time = now()
WHERE owner_id = 1 AND warehouse_id = 1 AND location_id = 1 AND sku_id = :sku AND batch_no = ''
  AND version = :seen AND free >= 1
RETURNING free AS free_after, version AS new_version \aset
\if :new_version > 0
INSERT INTO plain.journal (request_id, biz_no, warehouse_id, sku_id, quantity, free_after, version)
VALUES ('r' || :request, 'b' || :request, 1, :sku, 1, :free_after, :new_version);
INSERT INTO plain.outbox (cache_key, version, body)
VALUES ('stock:' || :sku, :new_version, jsonb_build_object('request_id', 'r' || :request));
\endif
COMMIT;
