-- For each item: the columns of its row, its runs of changes in order, and its active reservations.
SELECT k.n, e.*
FROM unnest($owners, $warehouses, $skus, $item_nos) WITH ORDINALITY k (owner, warehouse, sku, item, n),
LATERAL (
    (SELECT 'columns', json_build_array(
         version, ARRAY[(free + reserved + locked) * 0.0001, reserved * 0.0001, locked * 0.0001]::text[])::text
     FROM stockade.items WHERE (owner_id, warehouse_id, sku_id) = (k.owner, k.warehouse, k.sku) LIMIT 1)
    UNION ALL
    (SELECT 'change', changes FROM stockade.ledger WHERE item_no = k.item ORDER BY first_version)
    UNION ALL
    (SELECT 'holder', r.state
     FROM (SELECT DISTINCT unnest(reservation_ids) AS reservation_id FROM stockade.holds_of(k.owner, k.sku) WHERE warehouse_id = k.warehouse) h,
     LATERAL (SELECT state FROM stockade.reservations
              WHERE (owner_id, reservation_id) = (k.owner, h.reservation_id) LIMIT 1) r)
) e
