-- Reservations across warehouses, lines that wait, and supply that has not arrived.
SET LOCAL stockade.is_service = on;

ALTER TABLE stockade.documents DROP CONSTRAINT documents_kind_check, ADD CONSTRAINT documents_kind_check
    CHECK (kind IN ('batch', 'batch_index', 'inbound', 'lock', 'product', 'recall', 'transfer', 'warehouse')) NOT VALID;
-- An id cannot hold an unescaped quote, so this text occurs only as the field.
CREATE INDEX open_inbounds ON stockade.documents (owner_id, warehouse_id, id)
WHERE kind = 'inbound' AND strpos(state, '"is_open":true') > 0;

-- A queue is listed as if it were a position, under a location that starts with a space as no id can.
-- Its rows have one reservation each, and say how much that waits for.
ALTER TABLE stockade.holds ADD priority bigint NOT NULL DEFAULT 0, ADD waiting bigint;
DROP INDEX stockade.holds_by_position;
-- This is the order of precedence.
CREATE INDEX holds_by_position ON stockade.holds
    (stockade.sku_key(owner_id, sku_id), stockade.place_key(warehouse_id, location_id, batch_no), standing, (-priority), create_time);
CREATE INDEX waiting_holds ON stockade.holds (owner_id, (reservation_ids[1])) WHERE waiting IS NOT NULL;

-- The holds at one position, or in one queue. The planner inlines this.
CREATE FUNCTION stockade.holds_at(owner text, sku text, warehouse text, location text, batch text)
RETURNS SETOF stockade.holds LANGUAGE sql STABLE AS $$
    SELECT * FROM stockade.holds
    WHERE stockade.sku_key(owner_id, sku_id) = stockade.sku_key($1, $2)
      AND stockade.place_key(warehouse_id, location_id, batch_no) = stockade.place_key($3, $4, $5)
      AND (owner_id, sku_id, warehouse_id, location_id, batch_no) = ($1, $2, $3, $4, $5)
$$;

-- The new parameters have defaults, so that a commit of format 1 still gets as far as being refused.
DROP FUNCTION stockade.delete_holds, stockade.insert_holds, stockade.update_reservations;

-- Takes each reservation out of its row, which is among the first made at or after its creation.
-- Only a commit that has locked the item touches a row that several share.
CREATE FUNCTION stockade.delete_holds(
    create_times timestamptz[], standings smallint[], owners text[], skus text[], warehouses text[],
    locations text[], batches text[], ids text[], priorities bigint[] DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    MERGE INTO stockade.holds held
    USING (
        SELECT array_agg(n.id) AS ids, (
            SELECT h.ctid FROM stockade.holds h
            WHERE stockade.sku_key(h.owner_id, h.sku_id) = stockade.sku_key(n.o, n.s)
              AND stockade.place_key(h.warehouse_id, h.location_id, h.batch_no) = stockade.place_key(n.w, n.l, n.b)
              AND (h.standing, -h.priority, h.owner_id, h.sku_id, h.warehouse_id, h.location_id, h.batch_no)
                = (n.st, -n.p, n.o, n.s, n.w, n.l, n.b)
              AND h.create_time >= n.t AND n.id = ANY (h.reservation_ids)
            ORDER BY h.create_time LIMIT 1) AS row_id
        FROM (SELECT unnest(create_times) AS t, unnest(standings) AS st, unnest(owners) AS o, unnest(skus) AS s,
                     unnest(warehouses) AS w, unnest(locations) AS l, unnest(batches) AS b, unnest(ids) AS id,
                     unnest(priorities) AS p) n
        GROUP BY row_id) leaving
    ON held.ctid = leaving.row_id
    WHEN MATCHED AND cardinality(held.reservation_ids) = cardinality(leaving.ids) THEN DELETE
    WHEN MATCHED THEN UPDATE
        SET reservation_ids = ARRAY(SELECT id FROM unnest(held.reservation_ids) id WHERE id <> ALL (leaving.ids));
END $$;

-- Each element of `ids` has one reservation a line.
CREATE FUNCTION stockade.insert_holds(
    create_times timestamptz[], standings smallint[], owners text[], skus text[], warehouses text[],
    locations text[], batches text[], ids text[], priorities bigint[] DEFAULT NULL, waitings bigint[] DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.holds
    SELECT unnest(create_times), unnest(standings), unnest(owners), unnest(skus), unnest(warehouses),
           unnest(locations), unnest(batches), string_to_array(unnest(ids) COLLATE "C", E'\n'),
           unnest(priorities), unnest(waitings);
END $$;

-- A reservation that a return has reopened closes a second time.
CREATE OR REPLACE FUNCTION stockade.insert_past_holds(owners text[], skus text[], ids text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.past_holds SELECT unnest(owners), unnest(skus), unnest(ids) ON CONFLICT DO NOTHING;
END $$;

COMMENT ON COLUMN stockade.reservations.warehouse_id IS 'Empty if it has been in several warehouses, or in none.';

CREATE FUNCTION stockade.update_reservations(
    new_stamp uuid, owners text[], ids text[], due_times timestamptz[], statuses text[], states text[], seens uuid[],
    warehouses text[] DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE written bigint;
BEGIN
    UPDATE stockade.reservations r
    SET stamp = new_stamp, due_time = n.due_time, status = n.status, state = n.state,
        warehouse_id = coalesce(n.warehouse, r.warehouse_id)
    FROM (SELECT unnest(owners) AS owner, unnest(ids) AS id, unnest(due_times) AS due_time, unnest(statuses) AS status,
                 unnest(states) AS state, unnest(seens) AS seen, unnest(warehouses) AS warehouse) n,
         LATERAL (SELECT ctid FROM stockade.reservations
                  WHERE (owner_id, reservation_id) = (n.owner, n.id) LIMIT 1) stored
    WHERE r.ctid = stored.ctid AND r.stamp = n.seen;
    GET DIAGNOSTICS written = ROW_COUNT;
    IF written <> cardinality(ids) THEN PERFORM stockade.conflict(); END IF;
END $$;

-- Whether the `granted` parts of a reservation in several warehouses pass a list's filters. They are
-- judged as if it had no others, or a filter would tell of those. NULL means any.
CREATE FUNCTION stockade.parts_match(
    state text, status text, granted text[], warehouse text, sku text, wanted_status text, waiting_only boolean
) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT bool_or(($4 IS NULL OR line ->> 'warehouse_id' = $4) AND ($5 IS NULL OR line ->> 'sku_id' = $5)
                   AND (NOT $7 OR line ?| '{lost,backordered}'))
       AND ($6 IS NULL OR $6 = CASE WHEN bool_or(line ?| '{allocations,short}') THEN 'active'
                                    WHEN bool_or(line ? 'committed_from') THEN 'committed'
                                    WHEN $2 = 'expired' THEN 'expired' ELSE 'released' END)
    FROM jsonb_array_elements($1::jsonb -> 'lines') line
    WHERE NOT line ? 'is_vacated' AND ($3 IS NULL OR line ->> 'warehouse_id' = ANY ($3))
$$;

-- What a reservation lost under format 1 now waits. Only all-or-nothing ones can tell, since they are
-- short for no other reason.
CREATE TEMPORARY TABLE lost ON COMMIT DROP AS
SELECT owner_id, reservation_id, warehouse_id, due_time, stockade.to_time(doc -> 'create_time') AS create_time,
       (line ->> 'sku_id') COLLATE "C" AS sku_id, (line #>> '{wish,scope,location_id}') COLLATE "C" AS location_id,
       (line #>> '{wish,scope,batch_no}') COLLATE "C" AS batch_no,
       CASE WHEN seconds < 3600 THEN seconds ELSE (seconds + 3599) / 3600 * 3600 END AS shelf_life,
       sum((line ->> 'short')::numeric) AS quantity
FROM (SELECT * FROM stockade.reservations
      WHERE status = 'active' AND strpos(state, '"short":') > 0 AND strpos(state, '"policy":') = 0 OFFSET 0) r,
     CAST(state AS jsonb) doc, jsonb_array_elements(doc -> 'lines') line,
     CAST((line #>> '{wish,min_shelf_life,secs}')::bigint + sign((line #>> '{wish,min_shelf_life,nanos}')::numeric) AS bigint) seconds
WHERE line ? 'short' GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9;

UPDATE stockade.reservations SET state = regexp_replace(state, '"short":("[0-9.]+")', '"short":\1,"lost":\1', 'g')
WHERE (owner_id, reservation_id) IN (SELECT owner_id, reservation_id FROM lost);

INSERT INTO stockade.holds
SELECT create_time, CASE WHEN due_time IS NULL THEN 1 ELSE 2 END, owner_id, sku_id, warehouse_id,
       concat(' lost ', shelf_life, '=' || location_id), concat('=' || batch_no), ARRAY[reservation_id], 0, quantity * 10000
FROM lost;

-- An item with free stock is made due, and owes that stock until the sweeper has seen who can use it.
UPDATE stockade.items i
SET next_expire_time = CASE WHEN free > 0 THEN 'epoch' ELSE next_expire_time END,
    state = concat('{"queues":', waiting.queues, ',',
                   CASE WHEN free > 0 THEN '"owed":[[["",""],"' || trim_scale(least(free * 0.0001, quantity)) || '"]],' END,
                   substr(state, 2))
FROM (SELECT owner_id, warehouse_id, sku_id, sum(quantity) AS quantity, jsonb_agg(jsonb_build_array(
                 jsonb_strip_nulls(jsonb_build_object('constraints', jsonb_build_object(
                     'scope', jsonb_build_object('location_id', location_id, 'batch_no', batch_no),
                     'min_shelf_life', CASE WHEN shelf_life IS NOT NULL THEN jsonb_build_object('secs', shelf_life, 'nanos', 0) END))),
                 trim_scale(quantity)::text) ORDER BY location_id NULLS FIRST, batch_no NULLS FIRST, shelf_life NULLS FIRST) AS queues
      FROM (SELECT owner_id, warehouse_id, sku_id, location_id, batch_no, shelf_life, sum(quantity) AS quantity
            FROM lost GROUP BY 1, 2, 3, 4, 5, 6) queue
      GROUP BY 1, 2, 3) waiting
WHERE (i.owner_id, i.warehouse_id, i.sku_id) = (waiting.owner_id, waiting.warehouse_id, waiting.sku_id);

-- The sum of a list of [key, quantity] pairs.
CREATE FUNCTION stockade.tally(pairs jsonb) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN (SELECT coalesce(sum((pair ->> 1)::numeric), 0) FROM jsonb_array_elements(pairs) pair);

CREATE OR REPLACE VIEW stockade.stock AS
SELECT owner_id, warehouse_id, sku_id, version, q.free + q.reserved + q.locked AS on_hand,
       q.free - buffered AS available, q.reserved, q.locked, buffered, in_transit, safety_stock,
       doc ->> 'last_request_id' AS last_request_id, last_event_id,
       stockade.to_time(doc -> 'update_time') AS update_time, displaced, incoming, waiting,
       greatest(q.free - buffered + incoming + in_transit + backorder_limit - waiting, 0) AS promisable, backorder_limit
FROM stockade.items i, CAST(state AS jsonb) doc,
     LATERAL (SELECT i.free * 0.0001, i.reserved * 0.0001, i.locked * 0.0001) q (free, reserved, locked),
     LATERAL (SELECT coalesce((doc ->> 'safety_stock')::numeric, 0), coalesce((doc ->> 'in_transit')::numeric, 0),
                     coalesce((doc ->> 'incoming')::numeric, 0), coalesce((doc ->> 'backorder_limit')::numeric, 0),
                     stockade.tally(doc -> 'displaced'), stockade.tally(doc -> 'queues'))
         d (safety_stock, in_transit, incoming, backorder_limit, displaced, waiting),
     least(q.free, safety_stock + displaced + stockade.tally(doc -> 'owed')) buffered;

-- One row for each line and warehouse.
CREATE OR REPLACE VIEW stockade.reservation_lines AS
SELECT owner_id, reservation_id, coalesce(line ->> 'warehouse_id', warehouse_id) AS warehouse_id, biz_no, status, due_time,
       line ->> 'line_id' AS line_id, line ->> 'sku_id' AS sku_id,
       stockade.total(line -> 'allocations') AS reserved, stockade.total(line -> 'committed_from') AS committed,
       coalesce((line ->> 'released')::numeric, 0) AS released, coalesce((line ->> 'short')::numeric, 0) AS short,
       stockade.total(jsonb_path_query_array(line, '$.allocations[*] ? (@.picked == true)')) AS picked,
       coalesce((line ->> 'pick_lost')::numeric, 0) AS pick_lost,
       coalesce((line ->> 'lost')::numeric, 0) + coalesce((line ->> 'backordered')::numeric, 0) AS waiting,
       stockade.tally(line -> 'returns') + coalesce((line ->> 'unshipped')::numeric, 0) AS returned,
       coalesce((doc ->> 'priority')::int, 0) AS priority
FROM stockade.reservations, CAST(state AS jsonb) doc, jsonb_array_elements(doc -> 'lines') line
WHERE NOT line ? 'is_vacated';

CREATE VIEW stockade.inbound_lines AS
SELECT owner_id, warehouse_id, id AS inbound_id, line.key AS sku_id, quantity, received,
       CASE WHEN doc ? 'is_closed' THEN 0 ELSE greatest(quantity - received, 0) END AS incoming,
       stockade.to_time(doc -> 'expect_time') AS expect_time
FROM stockade.documents, CAST(state AS jsonb) doc, jsonb_each(doc -> 'lines') line,
     LATERAL (SELECT (line.value ->> 'quantity')::numeric, coalesce((line.value ->> 'received')::numeric, 0)) q (quantity, received)
WHERE kind = 'inbound';

-- A line that is a list is a reservation's change, which goes to no cache.
CREATE OR REPLACE VIEW stockade.pending_deliveries AS
SELECT f.step, f.stamp, doc ->> 'owner' AS owner_id, doc ->> 'warehouse' AS warehouse_id, doc ->> 'sku' AS sku_id,
       (doc ->> 'version')::bigint AS version, (doc ->> 'event')::uuid AS event_id,
       coalesce(doc ->> 'kind', CASE WHEN doc ? 'product' THEN 'product' ELSE 'item' END) AS kind
FROM stockade.feed f, string_to_table(f.entries, E'\n') line, CAST(nullif(line, '') AS jsonb) doc
WHERE f.step > (SELECT step FROM stockade.delivery) AND jsonb_typeof(doc) = 'object' AND NOT doc ? 'action';
