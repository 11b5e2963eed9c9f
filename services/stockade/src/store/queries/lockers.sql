-- For each key, the id of the transaction that holds its row: the row exists, and cannot be locked.
SELECT CASE k.kind
    WHEN 'item' THEN (
        SELECT i.xmax::text FROM stockade.items i
        WHERE (i.owner_id, i.warehouse_id, i.sku_id) = (k.owner, k.warehouse, k.sku)
          AND NOT EXISTS (SELECT FROM stockade.items WHERE ctid = i.ctid FOR NO KEY UPDATE SKIP LOCKED))
    WHEN 'reservation' THEN (
        SELECT r.xmax::text FROM stockade.reservations r
        WHERE (r.owner_id, r.reservation_id) = (k.owner, k.id)
          AND NOT EXISTS (SELECT FROM stockade.reservations WHERE ctid = r.ctid FOR NO KEY UPDATE SKIP LOCKED))
    ELSE (
        SELECT d.xmax::text FROM stockade.documents d
        WHERE (d.owner_id, d.kind, d.warehouse_id, d.sku_id, d.id) = (k.owner, k.kind, k.warehouse, k.sku, k.id)
          AND NOT EXISTS (SELECT FROM stockade.documents WHERE ctid = d.ctid FOR UPDATE SKIP LOCKED))
    END
FROM unnest($kinds, $owners, $warehouses, $skus, $ids) k (kind, owner, warehouse, sku, id)
