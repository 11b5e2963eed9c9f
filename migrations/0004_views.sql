-- Stock, reservations, the ledger and the feed as plain columns, for people and reports.

CREATE FUNCTION stockade.to_time(micros jsonb) RETURNS timestamptz LANGUAGE sql STABLE
RETURN timestamptz 'epoch' + (micros #>> '{}')::bigint * interval '1 microsecond';

CREATE VIEW stockade.stock AS
SELECT owner_id, warehouse_id, sku_id, version, on_hand,
       greatest(on_hand - reserved - locked - safety_stock, 0) AS available, reserved, locked,
       least(on_hand - reserved - locked, safety_stock) AS buffered,
       coalesce((doc ->> 'in_transit')::numeric, 0) AS in_transit, safety_stock,
       doc ->> 'last_request_id' AS last_request_id, last_event_id,
       stockade.to_time(doc -> 'update_time') AS update_time
FROM stockade.items, CAST(state AS jsonb) doc, coalesce((doc ->> 'safety_stock')::numeric, 0) safety_stock;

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

-- The quantities are the item's totals after the change.
CREATE VIEW stockade.changes AS
SELECT event_id, owner_id, warehouse_id, sku_id, version, doc ->> 'kind' AS kind, request_id, biz_no,
       doc ->> 'operator_id' AS operator_id, doc ->> 'caller' AS caller, doc ->> 'reason' AS reason, create_time,
       (doc #>> '{totals,counts,0}')::numeric AS on_hand, (doc #>> '{totals,counts,1}')::numeric AS reserved,
       (doc #>> '{totals,counts,2}')::numeric AS locked, doc -> 'reservation_ids' AS reservation_ids,
       doc -> 'movements' AS movements
FROM stockade.ledger, CAST(detail AS jsonb) doc;

-- What has entered the feed and not yet been offered to Redis. A product's warehouse_id is ''.
CREATE VIEW stockade.pending_deliveries AS
SELECT f.step, f.stamp, doc ->> 'owner' AS owner_id, doc ->> 'warehouse' AS warehouse_id, doc ->> 'sku' AS sku_id,
       (doc ->> 'version')::bigint AS version, (doc ->> 'event')::uuid AS event_id
FROM stockade.feed f, string_to_table(f.entries, E'\n') line, CAST(nullif(line, '') AS jsonb) doc
WHERE f.step > (SELECT step FROM stockade.delivery) AND NOT doc ? 'action';
