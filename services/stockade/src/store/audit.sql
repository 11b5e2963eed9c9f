-- For each item: the columns of its row, its changes in order, and its active reservations.
SELECT k.n, e.*
FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[]) WITH ORDINALITY k (owner, warehouse, sku, item, n),
LATERAL (
    (SELECT 'columns', last_event_id, json_build_array(version, ARRAY[on_hand, reserved, locked]::text[])::text
     FROM stockade.items WHERE (owner_id, warehouse_id, sku_id) = (k.owner, k.warehouse, k.sku) LIMIT 1)
    UNION ALL
    (SELECT 'change', event_id, detail FROM stockade.ledger WHERE item_no = k.item ORDER BY version)
    UNION ALL
    (SELECT 'holder', r.stamp, r.state
     FROM (SELECT DISTINCT reservation_id FROM stockade.holds_of(k.owner, k.sku) WHERE warehouse_id = k.warehouse) h,
     LATERAL (SELECT stamp, state FROM stockade.reservations
              WHERE (owner_id, reservation_id) = (k.owner, h.reservation_id) LIMIT 1) r)
) e
