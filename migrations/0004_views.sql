-- Stock, reservations, the ledger and the feed as plain columns, for people and reports.

CREATE FUNCTION stockade.to_time(micros jsonb) RETURNS timestamptz LANGUAGE sql STABLE
RETURN timestamptz 'epoch' + (micros #>> '{}')::bigint * interval '1 microsecond';

CREATE VIEW stockade.stock AS
SELECT owner_id, warehouse_id, sku_id, version, q.free + q.reserved + q.locked AS on_hand,
       greatest(q.free - safety_stock, 0) AS available, q.reserved, q.locked, least(q.free, safety_stock) AS buffered,
       coalesce((doc ->> 'in_transit')::numeric, 0) AS in_transit, safety_stock,
       doc ->> 'last_request_id' AS last_request_id, last_event_id,
       stockade.to_time(doc -> 'update_time') AS update_time
FROM stockade.items i, CAST(state AS jsonb) doc, coalesce((doc ->> 'safety_stock')::numeric, 0) safety_stock,
     LATERAL (SELECT i.free * 0.0001, i.reserved * 0.0001, i.locked * 0.0001) q (free, reserved, locked);

CREATE VIEW stockade.positions AS
SELECT owner_id, warehouse_id, sku_id, p #>> '{place,0}' AS location_id, p #>> '{place,1}' AS batch_no,
       (p #>> '{counts,0}')::numeric AS on_hand, (p #>> '{counts,1}')::numeric AS reserved,
       (p #>> '{counts,2}')::numeric AS locked, stockade.to_time(p -> 'expire_time') AS expire_time,
       stockade.to_time(p -> 'receive_time') AS receive_time
FROM stockade.items, jsonb_array_elements(state::jsonb -> 'positions') p;

CREATE FUNCTION stockade.total(allocations jsonb) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN (SELECT coalesce(sum((a ->> 'quantity')::numeric), 0) FROM jsonb_array_elements(allocations) a);

CREATE VIEW stockade.reservation_lines AS
SELECT owner_id, reservation_id, warehouse_id, biz_no, status, due_time,
       line ->> 'line_id' AS line_id, line ->> 'sku_id' AS sku_id,
       stockade.total(line -> 'allocations') AS reserved, stockade.total(line -> 'committed_from') AS committed,
       coalesce((line ->> 'released')::numeric, 0) AS released, coalesce((line ->> 'short')::numeric, 0) AS short
FROM stockade.reservations, jsonb_array_elements(state::jsonb -> 'lines') line;

-- The quantities are the item's totals after the change. It is quick by SKU.
CREATE VIEW stockade.changes AS
SELECT (doc ->> 'event_id')::uuid AS event_id, i.owner_id, i.warehouse_id, i.sku_id, first_version + n - 1 AS version,
       detail ->> 'kind' AS kind, doc ->> 'request_id' AS request_id, coalesce(doc ->> 'biz_no', '') AS biz_no,
       detail ->> 'operator_id' AS operator_id, detail ->> 'caller' AS caller, detail ->> 'reason' AS reason,
       stockade.to_time(doc -> 'create_time') AS create_time,
       (detail #>> '{totals,counts,0}')::numeric AS on_hand, (detail #>> '{totals,counts,1}')::numeric AS reserved,
       (detail #>> '{totals,counts,2}')::numeric AS locked, detail -> 'reservation_ids' AS reservation_ids,
       detail -> 'movements' AS movements, item_no, first_version
FROM stockade.items i JOIN stockade.ledger USING (item_no),
     string_to_table(changes, E'\n') WITH ORDINALITY lines (line, n),
     CAST(line AS jsonb) doc, jsonb_extract_path(doc, 'detail') detail;

-- The same changes, quick by request_id and by biz_no.
CREATE VIEW stockade.request_changes AS
SELECT c.event_id, r.owner_id, c.warehouse_id, c.sku_id, c.version, c.kind, r.request_id, r.biz_no, c.operator_id,
       c.caller, c.reason, c.create_time, c.on_hand, c.reserved, c.locked, c.reservation_ids, c.movements
FROM stockade.requests r, unnest(r.item_nos, r.versions) made (item_no, version),
     stockade.runs(made.item_no, made.version, made.version) run,
     LATERAL (SELECT * FROM stockade.changes
              WHERE (item_no, first_version, version) = (run.item_no, run.first_version, made.version) LIMIT 1) c;

-- What has entered the feed and not yet been offered to Redis. A product's warehouse_id is ''.
CREATE VIEW stockade.pending_deliveries AS
SELECT f.step, f.stamp, doc ->> 'owner' AS owner_id, doc ->> 'warehouse' AS warehouse_id, doc ->> 'sku' AS sku_id,
       (doc ->> 'version')::bigint AS version, (doc ->> 'event')::uuid AS event_id
FROM stockade.feed f, string_to_table(f.entries, E'\n') line, CAST(nullif(line, '') AS jsonb) doc
WHERE f.step > (SELECT step FROM stockade.delivery) AND NOT doc ? 'action';
