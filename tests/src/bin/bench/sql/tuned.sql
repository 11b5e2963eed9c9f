-- The least that one request can cost: a single prepared statement, which holds the row's lock for
-- no round trip and never has to try again.
\set sku random(1, :skus)
\set request random(1, 4000000000000000000)
WITH taken AS (
    UPDATE plain.balance
    SET free = free - 1, held = held + 1, version = version + 1,
        request_id = 'r' || :request, biz_no = 'b' || :request, change_time = now()
    WHERE owner_id = 1 AND warehouse_id = 1 AND location_id = 1 AND sku_id = :sku AND batch_no = ''
      AND free >= 1
    RETURNING request_id, biz_no, sku_id, free, version
), announced AS (
    INSERT INTO plain.outbox (cache_key, version, body)
    SELECT 'stock:' || sku_id, version, jsonb_build_object('request_id', request_id) FROM taken
)
INSERT INTO plain.journal (request_id, biz_no, warehouse_id, sku_id, quantity, free_after, version)
SELECT request_id, biz_no, 1, sku_id, 1, free, version FROM taken;
