-- For each owner and SKU, its product and its items; for one without a SKU, the owner's warehouses. A
-- record that the reader knows already comes without its text. The first row has the feed's generation.
SELECT 0::bigint, '', '', NULL::uuid, generation::text
FROM (SELECT generation FROM stockade.feed WHERE stockade.require_writable() ORDER BY step DESC LIMIT 1) head
UNION ALL
SELECT k.n, r.kind, r.warehouse_id, r.etag, CASE WHEN strpos(k.known, r.etag::text || r.warehouse_id || E'\n') = 0 THEN r.state END
FROM unnest($owners, $skus, $knowns) WITH ORDINALITY k (owner, sku, known, n),
LATERAL (
    -- The primary key is kept out of this, since it would walk all of the owner's items.
    SELECT 'item' AS kind, warehouse_id, last_event_id AS etag, state FROM stockade.items
    WHERE sku_id = k.sku AND owner_id || '' = k.owner
    UNION ALL
    SELECT kind, warehouse_id, stamp, state FROM stockade.documents
    WHERE k.sku <> '' AND (owner_id, kind, warehouse_id, sku_id, id) = (k.owner, 'product', '', k.sku, '')
    UNION ALL
    SELECT kind, warehouse_id, stamp, state FROM stockade.documents WHERE k.sku = '' AND (owner_id, kind) = (k.owner, 'warehouse')
    OFFSET 0) r
