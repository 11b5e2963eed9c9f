-- Reading and writing records in groups. Each argument is one column of the group's rows.
--
-- A commit is one SELECT that calls the functions it needs, in the order of this file, with rows in
-- key order. PostgreSQL evaluates a select list from left to right (every release has, though its
-- manual makes no promise), so two commits always lock in the same order. `seen` is the stamp that
-- the decision read, or NULL if it read that there was no such record. If that no longer holds, the
-- commit raises SK001 or a unique violation, and nothing is written.
--
-- Rows are found by a subquery and changed by ctid. Unlike a join on the key, that has one possible
-- plan, so a plan made while a table was empty stays good when it has grown.

-- Any record by its key. The planner inlines this, and runs only the branch for `kind`.
CREATE FUNCTION stockade.record(kind text, owner text, warehouse text, sku text, id text)
RETURNS TABLE (stamp uuid, state text) LANGUAGE sql STABLE AS $$
    (SELECT last_event_id, state FROM stockade.items
     WHERE $1 = 'item' AND (owner_id, warehouse_id, sku_id) = ($2, $3, $4) LIMIT 1)
    UNION ALL
    (SELECT stamp, state FROM stockade.reservations
     WHERE $1 = 'reservation' AND (owner_id, reservation_id) = ($2, $5) LIMIT 1)
    UNION ALL
    (SELECT d.stamp, d.state FROM stockade.documents d
     WHERE $1 NOT IN ('item', 'reservation')
       AND (d.owner_id, d.kind, d.warehouse_id, d.sku_id, d.id) = ($2, $1, $3, $4, $5) LIMIT 1)
$$;

-- An UPDATE that matches no row aborts nothing, so a guard has to raise.
CREATE FUNCTION stockade.conflict() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a record changed after it was read' USING ERRCODE = 'SK001',
        HINT = 'This is normal between replicas: the service reads it again.';
END $$;

-- An item that was only read has a NULL state, and is rewritten as it is, which locks it.
CREATE FUNCTION stockade.update_items(
    item_nos bigint[], event_ids uuid[], versions bigint[], frees bigint[], reserveds bigint[], lockeds bigint[],
    expiries timestamptz[], states text[], seens uuid[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE written bigint;
BEGIN
    UPDATE stockade.items i
    SET last_event_id = event_ids[n], version = versions[n], free = frees[n], reserved = reserveds[n],
        locked = lockeds[n], next_expire_time = expiry, state = coalesce(new_state, state)
    FROM (SELECT generate_series(1, cardinality(item_nos)) AS n, unnest(expiries) AS expiry, unnest(states) AS new_state) new,
         LATERAL (SELECT ctid FROM stockade.items WHERE item_no = item_nos[n] LIMIT 1) stored
    -- The event id contains the version, and also differs between the two sides of a failover.
    WHERE i.ctid = stored.ctid AND i.last_event_id = seens[n];
    GET DIAGNOSTICS written = ROW_COUNT;
    IF written <> cardinality(item_nos) THEN PERFORM stockade.conflict(); END IF;
END $$;

CREATE FUNCTION stockade.insert_items(
    item_nos bigint[], event_ids uuid[], versions bigint[], frees bigint[], reserveds bigint[], lockeds bigint[],
    expiries timestamptz[], states text[], owners text[], warehouses text[], skus text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.items
    SELECT unnest(event_ids), unnest(item_nos), unnest(versions), unnest(frees), unnest(reserveds), unnest(lockeds),
           unnest(expiries), unnest(owners), unnest(warehouses), unnest(skus), unnest(states);
END $$;

CREATE FUNCTION stockade.update_reservations(
    new_stamp uuid, owners text[], ids text[], due_times timestamptz[], statuses text[], states text[], seens uuid[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE written bigint;
BEGIN
    UPDATE stockade.reservations r
    SET stamp = new_stamp, due_time = n.due_time, status = n.status, state = n.state
    FROM (SELECT unnest(owners) AS owner, unnest(ids) AS id, unnest(due_times) AS due_time,
                 unnest(statuses) AS status, unnest(states) AS state, unnest(seens) AS seen) n,
         LATERAL (SELECT ctid FROM stockade.reservations
                  WHERE (owner_id, reservation_id) = (n.owner, n.id) LIMIT 1) stored
    WHERE r.ctid = stored.ctid AND r.stamp = n.seen;
    GET DIAGNOSTICS written = ROW_COUNT;
    IF written <> cardinality(ids) THEN PERFORM stockade.conflict(); END IF;
END $$;

CREATE FUNCTION stockade.insert_reservations(
    new_stamp uuid, owners text[], ids text[], due_times timestamptz[], statuses text[], states text[],
    warehouses text[], biz_nos text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.reservations (stamp, owner_id, reservation_id, due_time, status, state, warehouse_id, biz_no)
    SELECT new_stamp, unnest(owners), unnest(ids), unnest(due_times), unnest(statuses), unnest(states),
           unnest(warehouses), unnest(biz_nos);
END $$;

-- A NULL state removes the document.
CREATE FUNCTION stockade.write_documents(
    kinds text[], owners text[], warehouses text[], skus text[], ids text[], seens uuid[], states text[], new_stamp uuid
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE removed bigint;
BEGIN
    DELETE FROM stockade.documents d
    USING unnest(kinds, owners, warehouses, skus, ids, seens) n (kind, owner, warehouse, sku, id, seen),
          LATERAL (SELECT ctid FROM stockade.documents s
                   WHERE n.seen IS NOT NULL AND (s.owner_id, s.kind, s.warehouse_id, s.sku_id, s.id)
                       = (n.owner, n.kind, n.warehouse, n.sku, n.id) LIMIT 1) stored
    WHERE d.ctid = stored.ctid AND d.stamp = n.seen;
    GET DIAGNOSTICS removed = ROW_COUNT;
    IF removed <> cardinality(array_remove(seens, NULL)) THEN PERFORM stockade.conflict(); END IF;

    INSERT INTO stockade.documents (stamp, kind, owner_id, warehouse_id, sku_id, id, state)
    SELECT new_stamp, n.* FROM unnest(kinds, owners, warehouses, skus, ids, states) n (k, o, w, s, i, state)
    WHERE n.state IS NOT NULL;
END $$;

-- A request's changes are the elements of `item_nos` and `versions` from its `first` to its `last`.
CREATE FUNCTION stockade.insert_requests(
    owners text[], request_ids text[], reuse_counts int[], biz_nos text[], starts int[], sizes int[],
    firsts int[], lasts int[], item_nos bigint[], versions bigint[], bodies bytea, idle_owners text[], idle_ids text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH answered AS (
        INSERT INTO stockade.answers (idle_owner_ids, idle_request_ids, bodies)
        VALUES (idle_owners, idle_ids, insert_requests.bodies) RETURNING commit_no)
    INSERT INTO stockade.requests
    SELECT (SELECT commit_no FROM answered), starts[n], sizes[n], reuse_counts[n], id, owner, biz_no,
           item_nos[firsts[n] : lasts[n]], versions[firsts[n] : lasts[n]]
    FROM (SELECT generate_series(1, cardinality(starts)) AS n, unnest(request_ids) AS id, unnest(owners) AS owner,
                 unnest(biz_nos) AS biz_no) r;
END $$;

-- Guards what was read and not written. It runs once everything written is locked, so there is one
-- instant at which the whole decision held.
CREATE FUNCTION stockade.check_unchanged(
    kinds text[], owners text[], warehouses text[], skus text[], ids text[], seens uuid[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM stockade.conflict()
    FROM (SELECT unnest(kinds) AS kind, unnest(owners) AS owner, unnest(warehouses) AS warehouse,
                 unnest(skus) AS sku, unnest(ids) AS id, unnest(seens) AS seen) k
    WHERE k.seen IS DISTINCT FROM (SELECT stamp FROM stockade.record(k.kind, k.owner, k.warehouse, k.sku, k.id));
END $$;

CREATE FUNCTION stockade.insert_runs(
    item_nos bigint[], firsts bigint[], lasts bigint[], create_times timestamptz[], owners text[],
    warehouses text[], skus text[], changes text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.ledger
    SELECT unnest(item_nos), unnest(firsts), unnest(lasts), unnest(create_times), unnest(owners),
           unnest(warehouses), unnest(skus), unnest(changes);
END $$;

-- Takes each reservation out of its row, which is among the first made at or after its creation.
-- Only a commit that has locked the item touches a row that several share.
CREATE FUNCTION stockade.delete_holds(
    create_times timestamptz[], standings smallint[], owners text[], skus text[], warehouses text[],
    locations text[], batches text[], ids text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    MERGE INTO stockade.holds held
    USING (
        SELECT array_agg(n.id) AS ids, (
            SELECT h.ctid FROM stockade.holds h
            WHERE stockade.sku_key(h.owner_id, h.sku_id) = stockade.sku_key(n.o, n.s)
              AND stockade.place_key(h.warehouse_id, h.location_id, h.batch_no) = stockade.place_key(n.w, n.l, n.b)
              AND (h.standing, h.owner_id, h.sku_id, h.warehouse_id, h.location_id, h.batch_no)
                = (n.st, n.o, n.s, n.w, n.l, n.b)
              AND h.create_time >= n.t AND n.id = ANY (h.reservation_ids)
            ORDER BY h.create_time LIMIT 1) AS row_id
        FROM (SELECT unnest(create_times) AS t, unnest(standings) AS st, unnest(owners) AS o, unnest(skus) AS s,
                     unnest(warehouses) AS w, unnest(locations) AS l, unnest(batches) AS b, unnest(ids) AS id) n
        GROUP BY row_id) leaving
    ON held.ctid = leaving.row_id
    WHEN MATCHED AND cardinality(held.reservation_ids) = cardinality(leaving.ids) THEN DELETE
    WHEN MATCHED THEN UPDATE
        SET reservation_ids = ARRAY(SELECT id FROM unnest(held.reservation_ids) id WHERE id <> ALL (leaving.ids));
END $$;

-- Each element of `ids` has one reservation a line.
CREATE FUNCTION stockade.insert_holds(
    create_times timestamptz[], standings smallint[], owners text[], skus text[], warehouses text[],
    locations text[], batches text[], ids text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.holds
    SELECT unnest(create_times), unnest(standings), unnest(owners), unnest(skus), unnest(warehouses),
           unnest(locations), unnest(batches), string_to_array(unnest(ids) COLLATE "C", E'\n');
END $$;

CREATE FUNCTION stockade.insert_past_holds(owners text[], skus text[], ids text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.past_holds SELECT unnest(owners), unnest(skus), unnest(ids);
END $$;

CREATE FUNCTION stockade.delete_places(owners text[], warehouses text[], skus text[], locations text[], batches text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM stockade.places WHERE ctid = ANY (ARRAY(
        SELECT (SELECT p.ctid FROM stockade.places p
                WHERE (p.owner_id, p.warehouse_id, p.location_id, p.batch_no, p.sku_id) = (n.o, n.w, n.l, n.b, n.s))
        FROM unnest(owners, warehouses, locations, batches, skus) n (o, w, l, b, s)));
END $$;

CREATE FUNCTION stockade.insert_places(owners text[], warehouses text[], skus text[], locations text[], batches text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.places
    SELECT unnest(owners), unnest(warehouses), unnest(locations), unnest(batches), unnest(skus);
END $$;

CREATE FUNCTION stockade.delete_locked_items(owners text[], warehouses text[], skus text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM stockade.locked_items WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM stockade.locked_items WHERE (owner_id, warehouse_id, sku_id) = (n.o, n.w, n.s))
        FROM unnest(owners, warehouses, skus) n (o, w, s)));
END $$;

CREATE FUNCTION stockade.insert_locked_items(owners text[], warehouses text[], skus text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.locked_items SELECT unnest(owners), unnest(warehouses), unnest(skus);
END $$;

-- The first version of the first of an item's runs that ends at or after `moment`. It is found by
-- bisection, since an item's changes never go back in time.
CREATE FUNCTION stockade.first_run_at(item bigint, newest bigint, moment timestamptz)
RETURNS bigint LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    low bigint := 1;
    high bigint := newest + 1;
    run record;
BEGIN
    WHILE low < high LOOP
        SELECT first_version, last_version, create_time INTO STRICT run FROM stockade.ledger
        WHERE item_no = item AND first_version <= (low + high - 1) / 2 ORDER BY first_version DESC LIMIT 1;
        IF run.create_time < moment THEN low := greatest(run.last_version, (low + high - 1) / 2) + 1;
        ELSE high := run.first_version; END IF;
    END LOOP;
    RETURN low;
END $$;
