-- For each item: the columns of its row, and its runs of changes in order. Then the items' active
-- reservations, each once with all of the items that it is listed under.
WITH k AS (SELECT * FROM unnest($owners, $warehouses, $skus, $item_nos) WITH ORDINALITY k (owner, warehouse, sku, item, n))
SELECT ARRAY[k.n], e.*
FROM k, LATERAL (
    (SELECT 'columns', json_build_array(
         version, ARRAY[(free + reserved + locked) * 0.0001, reserved * 0.0001, locked * 0.0001]::text[])::text
     FROM stockade.items WHERE (owner_id, warehouse_id, sku_id) = (k.owner, k.warehouse, k.sku) LIMIT 1)
    UNION ALL
    (SELECT 'change', changes FROM stockade.ledger WHERE item_no = k.item ORDER BY first_version)
) e
UNION ALL
SELECT h.items, 'holder', r.state
FROM (SELECT k.owner, reservation_id, array_agg(k.n) AS items
      FROM k, LATERAL (SELECT DISTINCT unnest(reservation_ids) AS reservation_id FROM stockade.holds_of(k.owner, k.sku)
                       WHERE warehouse_id = k.warehouse) listed
      GROUP BY 1, 2) h,
LATERAL (SELECT state FROM stockade.reservations WHERE (owner_id, reservation_id) = (h.owner, h.reservation_id) LIMIT 1) r
