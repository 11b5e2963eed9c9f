-- Warehouses and their zones, picked goods, and batches across warehouses.

SET LOCAL stockade.is_service = on;

ALTER TABLE stockade.documents DROP CONSTRAINT documents_kind_check, ADD CONSTRAINT documents_kind_check
    CHECK (kind IN ('batch', 'batch_index', 'lock', 'product', 'recall', 'transfer', 'warehouse')) NOT VALID;

COMMENT ON COLUMN stockade.holds.standing IS
    '2: they have a deadline; 1: they have none; 0: they hold none of this SKU; -1: they have picked it.';

-- The warehouses whose items are still being brought up to a new layout.
CREATE TABLE stockade.rezonings (
    layout_version bigint NOT NULL,
    -- Until then, one replica is working on the next page.
    lease_time timestamptz NOT NULL DEFAULT 'epoch',
    owner_id text COLLATE "C",
    warehouse_id text COLLATE "C",
    after_sku_id text COLLATE "C" NOT NULL DEFAULT '',
    PRIMARY KEY (owner_id, warehouse_id)
);

CREATE FUNCTION stockade.start_rezonings(owners text[], warehouses text[], layouts bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.rezonings (owner_id, warehouse_id, layout_version)
    SELECT unnest(owners), unnest(warehouses), unnest(layouts)
    ON CONFLICT (owner_id, warehouse_id) DO UPDATE
    SET layout_version = excluded.layout_version, lease_time = DEFAULT, after_sku_id = DEFAULT;
END $$;

-- A commit shares a lock on each warehouse that it has read, and takes it alone for a new layout. So
-- every item that was written under the old layout, a new one too, can be seen once the new layout can.
-- The locks are advisory, since a warehouse may have no row. They come after all row locks.
CREATE FUNCTION stockade.lock_layouts(numbers int[], exclusives boolean[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE layouts constant int := 731057517;
BEGIN
    FOR n IN 1 .. cardinality(numbers) LOOP
        IF exclusives[n] THEN PERFORM pg_advisory_xact_lock(layouts, numbers[n]);
        ELSE PERFORM pg_advisory_xact_lock_shared(layouts, numbers[n]); END IF;
    END LOOP;
END $$;

-- One row for each change that brought some of a named batch into a warehouse or took some out.
CREATE TABLE stockade.batch_movements (
    event_id uuid,
    create_time timestamptz,
    owner_id text COLLATE "C",
    sku_id text COLLATE "C",
    batch_no text COLLATE "C",
    warehouse_id text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    -- Negative for goods that left.
    quantity numeric NOT NULL,
    reservation_id text NOT NULL,
    biz_no text NOT NULL,
    transfer_id text NOT NULL,
    request_id text NOT NULL,
    PRIMARY KEY (owner_id, sku_id, batch_no, create_time, event_id)
);
CREATE TRIGGER by_hand BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON stockade.batch_movements FOR EACH STATEMENT
WHEN (current_setting('stockade.is_service', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION stockade.refuse_by_hand();

CREATE FUNCTION stockade.insert_batch_movements(
    event_ids uuid[], create_times timestamptz[], owners text[], skus text[], batches text[], warehouses text[],
    kinds text[], quantities text[], reservation_ids text[], biz_nos text[], transfer_ids text[], request_ids text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.batch_movements
    SELECT unnest(event_ids), unnest(create_times), unnest(owners), unnest(skus), unnest(batches), unnest(warehouses),
           unnest(kinds), unnest(quantities)::numeric, unnest(reservation_ids), unnest(biz_nos), unnest(transfer_ids),
           unnest(request_ids);
END $$;

-- The movements so far. A shipment's change may also name reservations that an expiry moved, so the one
-- that has shipped this batch is taken.
INSERT INTO stockade.batch_movements
SELECT (doc ->> 'event_id')::uuid, stockade.to_time(doc -> 'create_time'), l.owner_id, l.sku_id, moved.batch_no,
       l.warehouse_id, doc #>> '{detail,kind}', trim_scale(moved.quantity), coalesce(shipped.reservation_id, ''),
       coalesce(doc ->> 'biz_no', shipped.biz_no, ''), '', doc ->> 'request_id'
FROM stockade.ledger l, string_to_table(l.changes, E'\n') line, CAST(line AS jsonb) doc,
     LATERAL (SELECT m #>> '{place,1}' AS batch_no, sum((m #>> '{after,0}')::numeric - (m #>> '{before,0}')::numeric) AS quantity
              FROM jsonb_array_elements(doc #> '{detail,movements}') m GROUP BY 1) moved
LEFT JOIN LATERAL (
    SELECT r.reservation_id, r.biz_no FROM jsonb_array_elements_text(doc #> '{detail,reservation_ids}') id,
         LATERAL (SELECT * FROM stockade.reservations WHERE (owner_id, reservation_id) = (l.owner_id, id) LIMIT 1) r
    WHERE doc #>> '{detail,kind}' = 'commit' AND jsonb_path_exists(
        r.state::jsonb, '$.lines[*] ? (@.sku_id == $sku).committed_from[*] ? (@.place[1] == $batch)',
        jsonb_build_object('sku', l.sku_id, 'batch', moved.batch_no))
    ORDER BY r.biz_no = coalesce(doc ->> 'biz_no', '') DESC, r.status = 'committed' DESC LIMIT 1) shipped ON true
-- Only runs in which some movement has a named batch are parsed.
WHERE strpos(replace(l.changes, ',""],"before"', ''), '],"before"') > 0 AND moved.batch_no <> '' AND moved.quantity <> 0;

-- Goods in transit become one parcel a line. Where they came from was not kept.
UPDATE stockade.documents d SET state = jsonb_set(d.state::jsonb, '{lines}', packed.lines)::text
FROM (SELECT t.owner_id, t.id, bool_or(in_transit > 0) AS is_open,
             jsonb_agg(CASE WHEN in_transit = 0 THEN line ELSE line || jsonb_build_object('parcels', jsonb_build_array(
                 jsonb_build_object('location_id', '', 'quantity', trim_scale(in_transit)::text, 'receive_time', doc -> 'create_time')
             )) END ORDER BY n) AS lines
      FROM stockade.documents t, CAST(t.state AS jsonb) doc, jsonb_array_elements(doc -> 'lines') WITH ORDINALITY l (line, n),
           CAST((line ->> 'dispatched')::numeric - (line ->> 'received')::numeric - (line ->> 'written_off')::numeric AS numeric) in_transit
      WHERE t.kind = 'transfer' GROUP BY t.owner_id, t.id) packed
WHERE packed.is_open AND (d.owner_id, d.kind, d.warehouse_id, d.sku_id, d.id) = (packed.owner_id, 'transfer', '', '', packed.id);

-- A transfer to a mistyped warehouse made items there that never had stock.
UPDATE stockade.items i SET state = '{"is_only_awaited":true,' || substr(state, 2)
WHERE free + reserved + locked = 0 AND (owner_id, warehouse_id, sku_id) IN (
        SELECT owner_id, doc ->> 'to_warehouse_id', line ->> 'sku_id'
        FROM stockade.documents, CAST(state AS jsonb) doc, jsonb_array_elements(doc -> 'lines') line WHERE kind = 'transfer')
  AND NOT EXISTS (SELECT FROM stockade.ledger l WHERE l.item_no = i.item_no AND strpos(l.changes, '"before":') > 0);

-- An id cannot hold an unescaped quote, so this text occurs only as the field, which a closed transfer lacks.
CREATE INDEX open_transfers ON stockade.documents (owner_id, id) WHERE kind = 'transfer' AND strpos(state, '"parcels":') > 0;

INSERT INTO stockade.documents (stamp, kind, owner_id, warehouse_id, sku_id, id, state)
SELECT gen_random_uuid(), 'batch_index', owner_id, '', sku_id, batch_no, jsonb_strip_nulls(jsonb_build_object(
           'warehouse_ids', jsonb_agg(DISTINCT warehouse_id),
           'transfer_ids', jsonb_agg(transfer_id) FILTER (WHERE transfer_id IS NOT NULL)))::text
FROM (SELECT DISTINCT owner_id, sku_id, batch_no, warehouse_id, NULL AS transfer_id FROM stockade.batch_movements
      UNION ALL
      SELECT owner_id, sku_id, id, warehouse_id, NULL FROM stockade.documents WHERE kind = 'batch'
      UNION ALL
      SELECT owner_id, line ->> 'sku_id', line ->> 'batch_no', doc ->> 'to_warehouse_id', id
      FROM stockade.documents, CAST(state AS jsonb) doc, jsonb_array_elements(doc -> 'lines') line
      WHERE kind = 'transfer' AND strpos(state, '"parcels":') > 0 AND line ? 'parcels' AND line ->> 'batch_no' <> '') seen
GROUP BY owner_id, sku_id, batch_no;

CREATE OR REPLACE VIEW stockade.positions AS
SELECT owner_id, warehouse_id, sku_id, p #>> '{place,0}' AS location_id, p #>> '{place,1}' AS batch_no,
       c.on_hand, c.reserved, c.locked + not_for_sale AS locked, stockade.to_time(p -> 'expire_time') AS expire_time,
       stockade.to_time(p -> 'receive_time') AS receive_time,
       not_for_sale, coalesce((p ->> 'picked')::numeric, 0) AS picked, coalesce(p ->> 'use', 'pick') AS zone_use
FROM stockade.items, jsonb_array_elements(state::jsonb -> 'positions') p,
     LATERAL (SELECT (p #>> '{counts,0}')::numeric, (p #>> '{counts,1}')::numeric, (p #>> '{counts,2}')::numeric)
         c (on_hand, reserved, locked),
     least(c.on_hand - c.reserved - c.locked,
           CASE WHEN p ->> 'use' = 'not_for_sale' THEN c.on_hand ELSE coalesce((p ->> 'to_put_back')::numeric, 0) END) not_for_sale;

CREATE OR REPLACE VIEW stockade.reservation_lines AS
SELECT owner_id, reservation_id, warehouse_id, biz_no, status, due_time,
       line ->> 'line_id' AS line_id, line ->> 'sku_id' AS sku_id,
       stockade.total(line -> 'allocations') AS reserved, stockade.total(line -> 'committed_from') AS committed,
       coalesce((line ->> 'released')::numeric, 0) AS released, coalesce((line ->> 'short')::numeric, 0) AS short,
       stockade.total(jsonb_path_query_array(line, '$.allocations[*] ? (@.picked == true)')) AS picked,
       coalesce((line ->> 'pick_lost')::numeric, 0) AS pick_lost
FROM stockade.reservations, jsonb_array_elements(state::jsonb -> 'lines') line;

CREATE VIEW stockade.zones AS
SELECT owner_id, warehouse_id, zone ->> 'zone_id' AS zone_id, zone ->> 'use' AS zone_use,
       (zone ->> 'sequence')::int AS sequence, location_prefix
FROM stockade.documents, jsonb_array_elements(state::jsonb #> '{fields,layout}') zone,
     jsonb_array_elements_text(zone -> 'location_prefixes') location_prefix
WHERE kind = 'warehouse';

CREATE VIEW stockade.transfer_lines AS
SELECT owner_id, id AS transfer_id, doc ->> 'warehouse_id' AS warehouse_id, doc ->> 'to_warehouse_id' AS to_warehouse_id,
       line ->> 'sku_id' AS sku_id, line ->> 'batch_no' AS batch_no, (line ->> 'dispatched')::numeric AS dispatched,
       stockade.total(line -> 'parcels') AS in_transit, (line ->> 'received')::numeric AS received,
       (line ->> 'written_off')::numeric AS written_off, coalesce((line ->> 'returned')::numeric, 0) AS returned,
       stockade.to_time(doc -> 'create_time') AS create_time
FROM stockade.documents, CAST(state AS jsonb) doc, jsonb_array_elements(doc -> 'lines') line
WHERE kind = 'transfer';
