-- Reading and writing records in groups. Each argument is one column of the group's rows.
--
-- A commit is one SELECT that calls the functions it needs, in the order of this file, with rows in
-- key order; so two commits always lock in the same order. `seen` is the stamp that the decision
-- read, or NULL if it read that there was no such record. If that no longer holds, the commit raises
-- SK001 or a unique violation, and nothing is written.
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
    owners text[], warehouses text[], skus text[], event_ids uuid[], versions bigint[],
    on_hands bigint[], reserveds bigint[], lockeds bigint[], expiries timestamptz[], lock_flags boolean[],
    states text[], seens uuid[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE written bigint;
BEGIN
    UPDATE stockade.items i
    SET last_event_id = n.event_id, version = n.version, on_hand = n.on_hand * 0.0001,
        reserved = n.reserved * 0.0001, locked = n.locked * 0.0001, next_expire_time = n.expiry,
        has_locks = n.has_locks, state = coalesce(n.state, i.state)
    FROM (SELECT unnest(owners) AS owner, unnest(warehouses) AS warehouse, unnest(skus) AS sku,
                 unnest(event_ids) AS event_id, unnest(versions) AS version, unnest(on_hands) AS on_hand,
                 unnest(reserveds) AS reserved, unnest(lockeds) AS locked, unnest(expiries) AS expiry,
                 unnest(lock_flags) AS has_locks, unnest(states) AS state, unnest(seens) AS seen) n,
         LATERAL (SELECT ctid FROM stockade.items
                  WHERE (owner_id, warehouse_id, sku_id) = (n.owner, n.warehouse, n.sku) LIMIT 1) stored
    -- The event id contains the version, and also differs between the two sides of a failover.
    WHERE i.ctid = stored.ctid AND i.last_event_id = n.seen;
    GET DIAGNOSTICS written = ROW_COUNT;
    IF written <> cardinality(skus) THEN PERFORM stockade.conflict(); END IF;
END $$;

CREATE FUNCTION stockade.insert_items(
    owners text[], warehouses text[], skus text[], event_ids uuid[], versions bigint[],
    on_hands bigint[], reserveds bigint[], lockeds bigint[], expiries timestamptz[], lock_flags boolean[],
    states text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.items (owner_id, warehouse_id, sku_id, last_event_id, version, on_hand, reserved,
                                locked, next_expire_time, has_locks, state)
    SELECT unnest(owners), unnest(warehouses), unnest(skus), unnest(event_ids), unnest(versions),
           unnest(on_hands) * 0.0001, unnest(reserveds) * 0.0001, unnest(lockeds) * 0.0001,
           unnest(expiries), unnest(lock_flags), unnest(states);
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

CREATE FUNCTION stockade.insert_answers(
    owners text[], request_ids text[], fingerprints bigint[], refusal_flags boolean[], warehouses text[], bodies bytea[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.answers (owner_id, request_id, fingerprint, is_refusal, warehouse_id, body)
    SELECT unnest(owners), unnest(request_ids), unnest(fingerprints), unnest(refusal_flags),
           unnest(warehouses), unnest(bodies);
    INSERT INTO stockade.answer_groups (owner_ids, request_ids) VALUES (owners, request_ids);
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

CREATE FUNCTION stockade.insert_changes(
    item_nos bigint[], versions bigint[], create_times timestamptz[], event_ids uuid[], owners text[],
    warehouses text[], skus text[], request_ids text[], biz_nos text[], details text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.ledger
    SELECT unnest(item_nos), unnest(versions), unnest(create_times), unnest(event_ids), unnest(owners),
           unnest(warehouses), unnest(skus), unnest(request_ids), unnest(biz_nos), unnest(details);
END $$;

CREATE FUNCTION stockade.delete_holds(
    create_times timestamptz[], standings smallint[], owners text[], skus text[], warehouses text[],
    locations text[], batches text[], ids text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM stockade.holds WHERE ctid = ANY (ARRAY(
        SELECT (SELECT h.ctid FROM stockade.holds h
                WHERE stockade.sku_key(h.owner_id, h.sku_id) = stockade.sku_key(n.o, n.s)
                  AND stockade.place_key(h.warehouse_id, h.location_id, h.batch_no) = stockade.place_key(n.w, n.l, n.b)
                  AND (h.create_time, h.standing, h.owner_id, h.sku_id, h.warehouse_id, h.location_id, h.batch_no,
                       h.reservation_id) = (n.t, n.st, n.o, n.s, n.w, n.l, n.b, n.id))
        FROM unnest(create_times, standings, owners, skus, warehouses, locations, batches, ids) n (t, st, o, s, w, l, b, id)));
END $$;

CREATE FUNCTION stockade.insert_holds(
    create_times timestamptz[], standings smallint[], owners text[], skus text[], warehouses text[],
    locations text[], batches text[], ids text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.holds
    SELECT unnest(create_times), unnest(standings), unnest(owners), unnest(skus), unnest(warehouses),
           unnest(locations), unnest(batches), unnest(ids);
END $$;

CREATE FUNCTION stockade.insert_past_holds(owners text[], skus text[], ids text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.past_holds SELECT unnest(owners), unnest(skus), unnest(ids);
END $$;

CREATE FUNCTION stockade.delete_places(owners text[], warehouses text[], locations text[], batches text[], skus text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM stockade.places WHERE ctid = ANY (ARRAY(
        SELECT (SELECT p.ctid FROM stockade.places p
                WHERE (p.owner_id, p.warehouse_id, p.location_id, p.batch_no, p.sku_id) = (n.o, n.w, n.l, n.b, n.s))
        FROM unnest(owners, warehouses, locations, batches, skus) n (o, w, l, b, s)));
END $$;

CREATE FUNCTION stockade.insert_places(owners text[], warehouses text[], locations text[], batches text[], skus text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.places
    SELECT unnest(owners), unnest(warehouses), unnest(locations), unnest(batches), unnest(skus);
END $$;

-- The first version of an item's ledger made at or after `moment`, found by bisection, since an
-- item's changes never go back in time.
CREATE FUNCTION stockade.first_version_at(item bigint, last_version bigint, moment timestamptz)
RETURNS bigint LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    low bigint := 1;
    high bigint := last_version + 1;
    middle bigint;
BEGIN
    WHILE low < high LOOP
        middle := (low + high) / 2;
        IF (SELECT create_time FROM stockade.ledger WHERE (item_no, version) = (item, middle)) < moment
        THEN low := middle + 1; ELSE high := middle; END IF;
    END LOOP;
    RETURN low;
END $$;
