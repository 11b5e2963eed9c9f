--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: stockade; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA stockade;


--
-- Name: quantity; Type: DOMAIN; Schema: stockade; Owner: -
--

CREATE DOMAIN stockade.quantity AS bigint
	CONSTRAINT quantity_check CHECK ((VALUE >= 0));


--
-- Name: version; Type: DOMAIN; Schema: stockade; Owner: -
--

CREATE DOMAIN stockade.version AS bigint
	CONSTRAINT version_check CHECK ((VALUE > 0));


--
-- Name: check_unchanged(text[], text[], text[], text[], text[], uuid[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.check_unchanged(kinds text[], owners text[], warehouses text[], skus text[], ids text[], seens uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM stockade.conflict()
    FROM (SELECT unnest(kinds) AS kind, unnest(owners) AS owner, unnest(warehouses) AS warehouse,
                 unnest(skus) AS sku, unnest(ids) AS id, unnest(seens) AS seen) k
    WHERE k.seen IS DISTINCT FROM (SELECT stamp FROM stockade.record(k.kind, k.owner, k.warehouse, k.sku, k.id));
END $$;


--
-- Name: conflict(); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.conflict() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE 'a record changed after it was read' USING ERRCODE = 'SK001',
        HINT = 'This is normal between replicas: the service reads it again.';
END $$;


--
-- Name: delete_holds(timestamp with time zone[], smallint[], text[], text[], text[], text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.delete_holds(create_times timestamp with time zone[], standings smallint[], owners text[], skus text[], warehouses text[], locations text[], batches text[], ids text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: delete_locked_items(text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.delete_locked_items(owners text[], warehouses text[], skus text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM stockade.locked_items WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM stockade.locked_items WHERE (owner_id, warehouse_id, sku_id) = (n.o, n.w, n.s))
        FROM unnest(owners, warehouses, skus) n (o, w, s)));
END $$;


--
-- Name: delete_places(text[], text[], text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.delete_places(owners text[], warehouses text[], skus text[], locations text[], batches text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM stockade.places WHERE ctid = ANY (ARRAY(
        SELECT (SELECT p.ctid FROM stockade.places p
                WHERE (p.owner_id, p.warehouse_id, p.location_id, p.batch_no, p.sku_id) = (n.o, n.w, n.l, n.b, n.s))
        FROM unnest(owners, warehouses, locations, batches, skus) n (o, w, l, b, s)));
END $$;


--
-- Name: first_run_at(bigint, bigint, timestamp with time zone); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.first_run_at(item bigint, newest bigint, moment timestamp with time zone) RETURNS bigint
    LANGUAGE plpgsql STABLE STRICT
    AS $$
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


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: holds; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.holds (
    create_time timestamp with time zone NOT NULL,
    standing smallint NOT NULL,
    owner_id text NOT NULL COLLATE pg_catalog."C",
    sku_id text NOT NULL COLLATE pg_catalog."C",
    warehouse_id text NOT NULL COLLATE pg_catalog."C",
    location_id text NOT NULL COLLATE pg_catalog."C",
    batch_no text NOT NULL COLLATE pg_catalog."C",
    reservation_ids text[] NOT NULL COLLATE pg_catalog."C"
);

ALTER TABLE ONLY stockade.holds REPLICA IDENTITY FULL;


--
-- Name: holds_of(text, text); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.holds_of(owner text, sku text) RETURNS SETOF stockade.holds
    LANGUAGE sql STABLE
    AS $_$
    SELECT * FROM stockade.holds
    WHERE stockade.sku_key(owner_id, sku_id) = stockade.sku_key($1, $2) AND (owner_id, sku_id) = ($1, $2)
    UNION ALL
    SELECT * FROM stockade.holds
    WHERE $2 IS NULL AND owner_id = $1 AND stockade.sku_key(owner_id, sku_id)
          BETWEEN stockade.sku_key($1, '') & -4294967296 AND stockade.sku_key($1, '') | 4294967295
$_$;


--
-- Name: insert_holds(timestamp with time zone[], smallint[], text[], text[], text[], text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.insert_holds(create_times timestamp with time zone[], standings smallint[], owners text[], skus text[], warehouses text[], locations text[], batches text[], ids text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stockade.holds
    SELECT unnest(create_times), unnest(standings), unnest(owners), unnest(skus), unnest(warehouses),
           unnest(locations), unnest(batches), string_to_array(unnest(ids) COLLATE "C", E'\n');
END $$;


--
-- Name: insert_items(bigint[], uuid[], bigint[], bigint[], bigint[], bigint[], timestamp with time zone[], text[], text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.insert_items(item_nos bigint[], event_ids uuid[], versions bigint[], frees bigint[], reserveds bigint[], lockeds bigint[], expiries timestamp with time zone[], states text[], owners text[], warehouses text[], skus text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stockade.items
    SELECT unnest(event_ids), unnest(item_nos), unnest(versions), unnest(frees), unnest(reserveds), unnest(lockeds),
           unnest(expiries), unnest(owners), unnest(warehouses), unnest(skus), unnest(states);
END $$;


--
-- Name: insert_locked_items(text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.insert_locked_items(owners text[], warehouses text[], skus text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stockade.locked_items SELECT unnest(owners), unnest(warehouses), unnest(skus);
END $$;


--
-- Name: insert_past_holds(text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.insert_past_holds(owners text[], skus text[], ids text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stockade.past_holds SELECT unnest(owners), unnest(skus), unnest(ids);
END $$;


--
-- Name: insert_places(text[], text[], text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.insert_places(owners text[], warehouses text[], skus text[], locations text[], batches text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stockade.places
    SELECT unnest(owners), unnest(warehouses), unnest(locations), unnest(batches), unnest(skus);
END $$;


--
-- Name: insert_requests(text[], text[], integer[], text[], integer[], integer[], integer[], integer[], bigint[], bigint[], bytea, text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.insert_requests(owners text[], request_ids text[], reuse_counts integer[], biz_nos text[], starts integer[], sizes integer[], firsts integer[], lasts integer[], item_nos bigint[], versions bigint[], bodies bytea, idle_owners text[], idle_ids text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: insert_reservations(uuid, text[], text[], timestamp with time zone[], text[], text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.insert_reservations(new_stamp uuid, owners text[], ids text[], due_times timestamp with time zone[], statuses text[], states text[], warehouses text[], biz_nos text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stockade.reservations (stamp, owner_id, reservation_id, due_time, status, state, warehouse_id, biz_no)
    SELECT new_stamp, unnest(owners), unnest(ids), unnest(due_times), unnest(statuses), unnest(states),
           unnest(warehouses), unnest(biz_nos);
END $$;


--
-- Name: insert_runs(bigint[], bigint[], bigint[], timestamp with time zone[], text[], text[], text[], text[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.insert_runs(item_nos bigint[], firsts bigint[], lasts bigint[], create_times timestamp with time zone[], owners text[], warehouses text[], skus text[], changes text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stockade.ledger
    SELECT unnest(item_nos), unnest(firsts), unnest(lasts), unnest(create_times), unnest(owners),
           unnest(warehouses), unnest(skus), unnest(changes);
END $$;


--
-- Name: place_key(text, text, text); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.place_key(warehouse text, location text, batch text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN hashtextextended((warehouse COLLATE "C"), hashtextextended((location COLLATE "C"), hashtextextended((batch COLLATE "C"), (1)::bigint)));


--
-- Name: publish(text); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.publish(new_entries text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stockade.outbox (entries) VALUES (new_entries);
END $$;


--
-- Name: record(text, text, text, text, text); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.record(kind text, owner text, warehouse text, sku text, id text) RETURNS TABLE(stamp uuid, state text)
    LANGUAGE sql STABLE
    AS $_$
    (SELECT last_event_id, state FROM stockade.items
     WHERE $1 = 'item' AND (owner_id, warehouse_id, sku_id) = ($2, $3, $4) LIMIT 1)
    UNION ALL
    (SELECT stamp, state FROM stockade.reservations
     WHERE $1 = 'reservation' AND (owner_id, reservation_id) = ($2, $5) LIMIT 1)
    UNION ALL
    (SELECT d.stamp, d.state FROM stockade.documents d
     WHERE $1 NOT IN ('item', 'reservation')
       AND (d.owner_id, d.kind, d.warehouse_id, d.sku_id, d.id) = ($2, $1, $3, $4, $5) LIMIT 1)
$_$;


--
-- Name: refuse_by_hand(); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.refuse_by_hand() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE 'stockade.% may not be changed by hand', TG_TABLE_NAME
        USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'The version, the ledger and the caches would not follow, and the ledger is append-only.',
            HINT = 'Correct stock with AdjustStock or CountStock, or with the `stockade stock` command.';
END $$;


--
-- Name: relay(bigint); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.relay(broken_generation bigint DEFAULT NULL::bigint, OUT step bigint, OUT stamp timestamp with time zone, OUT generation bigint, OUT complete_time timestamp with time zone, OUT oldest_waiting timestamp with time zone, OUT server_time timestamp with time zone) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    relay_lock constant bigint := 7310575178854003301;
    -- A call that outlasted its timeout would be undone, so a backlog is moved in parts.
    most constant int := 5000;
    most_bytes constant int := 8 << 20;
    this_server constant text :=
        extract(epoch FROM pg_postmaster_start_time()) || '/' || 'stockade.feed'::regclass::oid;
    head record;
    is_new boolean;
    is_locked boolean := false;
    started timestamptz;
    seen pg_snapshot;
    row_ids tid[];
    waiting int;
BEGIN
    LOOP
        -- The time comes before the snapshots, so whatever was acknowledged by then is in them.
        started := clock_timestamp();
        SELECT f.step, f.stamp, f.generation, f.complete_time, f.server, f.horizon, pg_current_snapshot() AS snapshot
        INTO head FROM stockade.feed f ORDER BY f.step DESC LIMIT 1;
        is_new := head.server <> this_server OR head.generation IS NOT DISTINCT FROM broken_generation;
        seen := CASE WHEN NOT is_new THEN head.horizon END;
        EXIT WHEN is_locked;

        -- One snapshot shows both the outbox and the head, as another relay may move rows between them.
        SELECT f.step, f.stamp, f.generation, f.complete_time,
               (SELECT min(u.create_time) FROM (SELECT * FROM stockade.undrained(seen) LIMIT most) u)
        INTO step, stamp, generation, complete_time, oldest_waiting FROM stockade.feed f ORDER BY f.step DESC LIMIT 1;
        IF is_new THEN
            -- The head's generation has ended, so the caller must not be told of it.
            PERFORM pg_advisory_xact_lock(relay_lock);
            is_locked := true;
        ELSIF oldest_waiting IS NULL THEN
            complete_time := started;
        ELSE
            is_locked := pg_try_advisory_xact_lock(relay_lock);
        END IF;
        server_time := clock_timestamp();
        IF NOT is_locked THEN RETURN; END IF;
    END LOOP;

    SELECT coalesce(array_agg(row_id) FILTER (WHERE earlier < most_bytes), '{}'), count(*) INTO row_ids, waiting
    FROM (SELECT row_id, sum(bytes) OVER (ORDER BY id) - bytes AS earlier
          FROM (SELECT * FROM stockade.undrained(seen) ORDER BY id LIMIT most) oldest) sized;
    step := head.step + greatest(cardinality(row_ids), is_new::int);
    stamp := CASE WHEN step = head.step THEN head.stamp ELSE greatest(started, head.stamp + interval '1 microsecond') END;
    generation := CASE WHEN is_new THEN abs(hashtextextended(gen_random_uuid()::text, 0) / 2) ELSE head.generation END;
    -- Only a call that drains everything vouches for the time.
    complete_time := head.complete_time;
    IF waiting < most AND waiting = cardinality(row_ids) THEN
        complete_time := started;
        seen := head.snapshot;
        oldest_waiting := NULL;
    END IF;

    WITH moved AS (DELETE FROM stockade.outbox o WHERE o.ctid = ANY (row_ids) RETURNING o.id, o.entries),
    numbered AS (
        SELECT head.step + row_number() OVER (ORDER BY id) AS number, entries FROM moved
        UNION ALL SELECT head.step + 1, '' WHERE is_new AND cardinality(row_ids) = 0
    )
    INSERT INTO stockade.feed
    SELECT number, relay.stamp, CASE WHEN number = relay.step THEN relay.complete_time ELSE head.complete_time END,
           relay.generation, this_server, CASE WHEN number = relay.step THEN seen END, entries
    FROM numbered;
    server_time := clock_timestamp();
END $$;


--
-- Name: ledger; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.ledger (
    item_no bigint NOT NULL,
    first_version bigint NOT NULL,
    last_version bigint NOT NULL,
    create_time timestamp with time zone NOT NULL,
    owner_id text NOT NULL COLLATE pg_catalog."C",
    warehouse_id text NOT NULL COLLATE pg_catalog."C",
    sku_id text NOT NULL COLLATE pg_catalog."C",
    changes text NOT NULL
)
WITH (toast_tuple_target='8160');


--
-- Name: runs(bigint, bigint, bigint); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.runs(item bigint, first bigint, last bigint) RETURNS SETOF stockade.ledger
    LANGUAGE sql STABLE
    AS $_$
    SELECT * FROM stockade.ledger
    WHERE item_no = $1 AND last_version >= $2 AND first_version <= $3 AND first_version >= coalesce(
        (SELECT first_version FROM stockade.ledger WHERE item_no = $1 AND first_version <= $2
         ORDER BY first_version DESC LIMIT 1), 0)
$_$;


--
-- Name: sku_key(text, text); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.sku_key(owner text, sku text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN (((hashtext((owner COLLATE "C")))::bigint << 32) + ((hashtext((sku COLLATE "C")))::bigint & '4294967295'::bigint));


--
-- Name: to_time(jsonb); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.to_time(micros jsonb) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    RETURN ('1970-01-01 00:00:00+00'::timestamp with time zone + ((((micros #>> '{}'::text[]))::bigint)::double precision * '00:00:00.000001'::interval));


--
-- Name: total(jsonb); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.total(allocations jsonb) RETURNS numeric
    LANGUAGE sql IMMUTABLE
    RETURN (SELECT COALESCE(sum(((a.value ->> 'quantity'::text))::numeric), (0)::numeric) AS "coalesce" FROM jsonb_array_elements(total.allocations) a(value));


--
-- Name: undrained(pg_snapshot); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.undrained(horizon pg_snapshot) RETURNS TABLE(row_id tid, id bigint, create_time timestamp with time zone, bytes integer)
    LANGUAGE sql STABLE
    AS $_$
    SELECT ctid, id, create_time, octet_length(entries) FROM stockade.outbox
    WHERE xid >= coalesce(pg_snapshot_xmax($1), '0')
    UNION ALL
    SELECT ctid, id, create_time, octet_length(entries) FROM stockade.outbox
    WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip($1)))
$_$;


--
-- Name: update_items(bigint[], uuid[], bigint[], bigint[], bigint[], bigint[], timestamp with time zone[], text[], uuid[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.update_items(item_nos bigint[], event_ids uuid[], versions bigint[], frees bigint[], reserveds bigint[], lockeds bigint[], expiries timestamp with time zone[], states text[], seens uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: update_reservations(uuid, text[], text[], timestamp with time zone[], text[], text[], uuid[]); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.update_reservations(new_stamp uuid, owners text[], ids text[], due_times timestamp with time zone[], statuses text[], states text[], seens uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: write_documents(text[], text[], text[], text[], text[], uuid[], text[], uuid); Type: FUNCTION; Schema: stockade; Owner: -
--

CREATE FUNCTION stockade.write_documents(kinds text[], owners text[], warehouses text[], skus text[], ids text[], seens uuid[], states text[], new_stamp uuid) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: answers; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.answers (
    commit_no bigint NOT NULL,
    create_time timestamp with time zone DEFAULT now() NOT NULL,
    idle_owner_ids text[] NOT NULL,
    idle_request_ids text[] NOT NULL,
    bodies bytea NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY stockade.answers ALTER COLUMN idle_owner_ids SET STORAGE EXTERNAL;
ALTER TABLE ONLY stockade.answers ALTER COLUMN idle_request_ids SET STORAGE EXTERNAL;
ALTER TABLE ONLY stockade.answers ALTER COLUMN bodies SET STORAGE EXTERNAL;


--
-- Name: answers_commit_no_seq; Type: SEQUENCE; Schema: stockade; Owner: -
--

ALTER TABLE stockade.answers ALTER COLUMN commit_no ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stockade.answers_commit_no_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: items; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.items (
    last_event_id uuid NOT NULL,
    item_no bigint NOT NULL,
    version stockade.version NOT NULL,
    free stockade.quantity NOT NULL,
    reserved stockade.quantity NOT NULL,
    locked stockade.quantity NOT NULL,
    next_expire_time timestamp with time zone,
    owner_id text NOT NULL COLLATE pg_catalog."C",
    warehouse_id text NOT NULL COLLATE pg_catalog."C",
    sku_id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL
)
WITH (fillfactor='70', toast_tuple_target='4000');
ALTER TABLE ONLY stockade.items ALTER COLUMN state SET STORAGE EXTERNAL;


--
-- Name: changes; Type: VIEW; Schema: stockade; Owner: -
--

CREATE VIEW stockade.changes AS
 SELECT ((doc.doc ->> 'event_id'::text))::uuid AS event_id,
    i.owner_id,
    i.warehouse_id,
    i.sku_id,
    ((ledger.first_version + lines.n) - 1) AS version,
    (detail.detail ->> 'kind'::text) AS kind,
    (doc.doc ->> 'request_id'::text) AS request_id,
    COALESCE((doc.doc ->> 'biz_no'::text), ''::text) AS biz_no,
    (detail.detail ->> 'operator_id'::text) AS operator_id,
    (detail.detail ->> 'caller'::text) AS caller,
    (detail.detail ->> 'reason'::text) AS reason,
    stockade.to_time((doc.doc -> 'create_time'::text)) AS create_time,
    ((detail.detail #>> '{totals,counts,0}'::text[]))::numeric AS on_hand,
    ((detail.detail #>> '{totals,counts,1}'::text[]))::numeric AS reserved,
    ((detail.detail #>> '{totals,counts,2}'::text[]))::numeric AS locked,
    (detail.detail -> 'reservation_ids'::text) AS reservation_ids,
    (detail.detail -> 'movements'::text) AS movements,
    i.item_no,
    ledger.first_version
   FROM (stockade.items i
     JOIN stockade.ledger USING (item_no)),
    LATERAL string_to_table(ledger.changes, '
'::text) WITH ORDINALITY lines(line, n),
    LATERAL CAST((lines.line)::jsonb AS jsonb) doc(doc),
    LATERAL jsonb_extract_path(doc.doc, VARIADIC ARRAY['detail'::text]) detail(detail);


--
-- Name: delivery; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.delivery (
    only_row boolean DEFAULT true NOT NULL,
    step bigint DEFAULT 1 NOT NULL,
    holder text DEFAULT ''::text NOT NULL,
    lease_end timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    controls bytea DEFAULT '\x'::bytea NOT NULL,
    CONSTRAINT delivery_only_row_check CHECK (only_row)
);


--
-- Name: documents; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.documents (
    stamp uuid NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    warehouse_id text NOT NULL COLLATE pg_catalog."C",
    sku_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    CONSTRAINT documents_kind_check CHECK ((kind = ANY (ARRAY['batch'::text, 'lock'::text, 'product'::text, 'transfer'::text])))
);


--
-- Name: failed_deliveries; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.failed_deliveries (
    owner_id text NOT NULL COLLATE pg_catalog."C",
    warehouse_id text NOT NULL COLLATE pg_catalog."C",
    sku_id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    event_id uuid NOT NULL,
    attempts integer NOT NULL,
    last_error text NOT NULL,
    create_time timestamp with time zone DEFAULT now() NOT NULL,
    next_attempt_time timestamp with time zone
);


--
-- Name: feed; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.feed (
    step bigint NOT NULL,
    stamp timestamp with time zone NOT NULL,
    complete_time timestamp with time zone NOT NULL,
    generation bigint NOT NULL,
    server text NOT NULL,
    horizon pg_snapshot,
    entries text NOT NULL
);
ALTER TABLE ONLY stockade.feed ALTER COLUMN entries SET STORAGE EXTERNAL;


--
-- Name: locked_items; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.locked_items (
    owner_id text NOT NULL COLLATE pg_catalog."C",
    warehouse_id text NOT NULL COLLATE pg_catalog."C",
    sku_id text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: migrations; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


--
-- Name: outbox; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.outbox (
    id bigint NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    create_time timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    entries text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate='false');
ALTER TABLE ONLY stockade.outbox ALTER COLUMN entries SET STORAGE EXTERNAL;


--
-- Name: outbox_id_seq; Type: SEQUENCE; Schema: stockade; Owner: -
--

ALTER TABLE stockade.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stockade.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: past_holds; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.past_holds (
    owner_id text NOT NULL COLLATE pg_catalog."C",
    sku_id text NOT NULL COLLATE pg_catalog."C",
    reservation_id text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: pending_deliveries; Type: VIEW; Schema: stockade; Owner: -
--

CREATE VIEW stockade.pending_deliveries AS
 SELECT f.step,
    f.stamp,
    (doc.doc ->> 'owner'::text) AS owner_id,
    (doc.doc ->> 'warehouse'::text) AS warehouse_id,
    (doc.doc ->> 'sku'::text) AS sku_id,
    ((doc.doc ->> 'version'::text))::bigint AS version,
    ((doc.doc ->> 'event'::text))::uuid AS event_id
   FROM stockade.feed f,
    LATERAL string_to_table(f.entries, '
'::text) line(line),
    LATERAL CAST((NULLIF(line.line, ''::text))::jsonb AS jsonb) doc(doc)
  WHERE ((f.step > ( SELECT delivery.step
           FROM stockade.delivery)) AND (NOT (doc.doc ? 'action'::text)));


--
-- Name: places; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.places (
    owner_id text NOT NULL COLLATE pg_catalog."C",
    warehouse_id text NOT NULL COLLATE pg_catalog."C",
    location_id text NOT NULL COLLATE pg_catalog."C",
    batch_no text NOT NULL COLLATE pg_catalog."C",
    sku_id text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: positions; Type: VIEW; Schema: stockade; Owner: -
--

CREATE VIEW stockade.positions AS
 SELECT items.owner_id,
    items.warehouse_id,
    items.sku_id,
    (p.value #>> '{place,0}'::text[]) AS location_id,
    (p.value #>> '{place,1}'::text[]) AS batch_no,
    ((p.value #>> '{counts,0}'::text[]))::numeric AS on_hand,
    ((p.value #>> '{counts,1}'::text[]))::numeric AS reserved,
    ((p.value #>> '{counts,2}'::text[]))::numeric AS locked,
    stockade.to_time((p.value -> 'expire_time'::text)) AS expire_time,
    stockade.to_time((p.value -> 'receive_time'::text)) AS receive_time
   FROM stockade.items,
    LATERAL jsonb_array_elements(((items.state)::jsonb -> 'positions'::text)) p(value);


--
-- Name: repairs; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.repairs (
    repair_id bigint NOT NULL,
    create_time timestamp with time zone DEFAULT now() NOT NULL,
    action text NOT NULL,
    reason text NOT NULL,
    caller text NOT NULL,
    operator_id text NOT NULL,
    owner_ids text[],
    warehouse_ids text[],
    detail bytea NOT NULL
);


--
-- Name: repairs_repair_id_seq; Type: SEQUENCE; Schema: stockade; Owner: -
--

ALTER TABLE stockade.repairs ALTER COLUMN repair_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stockade.repairs_repair_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: replicas; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.replicas (
    replica text NOT NULL,
    step bigint NOT NULL,
    as_of_time timestamp with time zone NOT NULL,
    report_time timestamp with time zone NOT NULL
)
WITH (fillfactor='50');


--
-- Name: requests; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.requests (
    commit_no bigint NOT NULL,
    answer_start integer NOT NULL,
    answer_bytes integer NOT NULL,
    reuse_count integer NOT NULL,
    request_id text NOT NULL COLLATE pg_catalog."C",
    owner_id text NOT NULL COLLATE pg_catalog."C",
    biz_no text NOT NULL COLLATE pg_catalog."C",
    item_nos bigint[] NOT NULL,
    versions bigint[] NOT NULL
);


--
-- Name: request_changes; Type: VIEW; Schema: stockade; Owner: -
--

CREATE VIEW stockade.request_changes AS
 SELECT c.event_id,
    r.owner_id,
    c.warehouse_id,
    c.sku_id,
    c.version,
    c.kind,
    r.request_id,
    r.biz_no,
    c.operator_id,
    c.caller,
    c.reason,
    c.create_time,
    c.on_hand,
    c.reserved,
    c.locked,
    c.reservation_ids,
    c.movements
   FROM stockade.requests r,
    LATERAL UNNEST(r.item_nos, r.versions) made(item_no, version),
    LATERAL stockade.runs(made.item_no, made.version, made.version) run(item_no, first_version, last_version, create_time, owner_id, warehouse_id, sku_id, changes),
    LATERAL ( SELECT changes.event_id,
            changes.owner_id,
            changes.warehouse_id,
            changes.sku_id,
            changes.version,
            changes.kind,
            changes.request_id,
            changes.biz_no,
            changes.operator_id,
            changes.caller,
            changes.reason,
            changes.create_time,
            changes.on_hand,
            changes.reserved,
            changes.locked,
            changes.reservation_ids,
            changes.movements,
            changes.item_no,
            changes.first_version
           FROM stockade.changes
          WHERE ((changes.item_no = run.item_no) AND (changes.first_version = run.first_version) AND (changes.version = made.version))
         LIMIT 1) c;


--
-- Name: reservations; Type: TABLE; Schema: stockade; Owner: -
--

CREATE TABLE stockade.reservations (
    stamp uuid NOT NULL,
    due_time timestamp with time zone,
    owner_id text NOT NULL COLLATE pg_catalog."C",
    reservation_id text NOT NULL COLLATE pg_catalog."C",
    warehouse_id text NOT NULL COLLATE pg_catalog."C",
    biz_no text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL
)
WITH (fillfactor='90');


--
-- Name: reservation_lines; Type: VIEW; Schema: stockade; Owner: -
--

CREATE VIEW stockade.reservation_lines AS
 SELECT reservations.owner_id,
    reservations.reservation_id,
    reservations.warehouse_id,
    reservations.biz_no,
    reservations.status,
    reservations.due_time,
    (line.value ->> 'line_id'::text) AS line_id,
    (line.value ->> 'sku_id'::text) AS sku_id,
    stockade.total((line.value -> 'allocations'::text)) AS reserved,
    stockade.total((line.value -> 'committed_from'::text)) AS committed,
    COALESCE(((line.value ->> 'released'::text))::numeric, (0)::numeric) AS released,
    COALESCE(((line.value ->> 'short'::text))::numeric, (0)::numeric) AS short
   FROM stockade.reservations,
    LATERAL jsonb_array_elements(((reservations.state)::jsonb -> 'lines'::text)) line(value);


--
-- Name: stock; Type: VIEW; Schema: stockade; Owner: -
--

CREATE VIEW stockade.stock AS
 SELECT i.owner_id,
    i.warehouse_id,
    i.sku_id,
    i.version,
    ((q.free + q.reserved) + q.locked) AS on_hand,
    GREATEST((q.free - safety_stock.safety_stock), (0)::numeric) AS available,
    q.reserved,
    q.locked,
    LEAST(q.free, safety_stock.safety_stock) AS buffered,
    COALESCE(((doc.doc ->> 'in_transit'::text))::numeric, (0)::numeric) AS in_transit,
    safety_stock.safety_stock,
    (doc.doc ->> 'last_request_id'::text) AS last_request_id,
    i.last_event_id,
    stockade.to_time((doc.doc -> 'update_time'::text)) AS update_time
   FROM stockade.items i,
    LATERAL CAST((i.state)::jsonb AS jsonb) doc(doc),
    LATERAL COALESCE(((doc.doc ->> 'safety_stock'::text))::numeric, (0)::numeric) safety_stock(safety_stock),
    LATERAL ( SELECT ((i.free)::numeric * 0.0001) AS "?column?",
            ((i.reserved)::numeric * 0.0001) AS "?column?",
            ((i.locked)::numeric * 0.0001) AS "?column?") q(free, reserved, locked);


--
-- Data for Name: answers; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.answers (commit_no, create_time, idle_owner_ids, idle_request_ids, bodies) FROM stdin;
1	2027-01-07 06:08:23.008106+00	{acme}	{r1}	\\x095ab2177b095b464b229f010a330a0272311a2d12035445411801222433336663653930632d366330662d383736642d616435362d34316637353035646632356312680a0461636d6512035445411a12477265656e2022746561220ae7bbbfe88cb6220374696e2a04342e39353203455552380140014801522433336663653930632d366330662d383736642d616435362d3431663735303564663235635a0b08d7d7fcd9061098c9d903
2	2027-01-07 06:08:23.037571+00	{acme}	{r2}	\\x092da59c1c00f9e86022790a330a0272321a2d12034f4c441801222463613031626539342d336162642d383566392d623862632d30363334653364663438346212420a0461636d6512034f4c4438024801522463613031626539342d336162642d383566392d623862632d3036333465336466343834625a0b08d7d7fcd90610c8f6ee11
3	2027-01-07 06:08:23.063075+00	{acme}	{r3}	\\x09831ccdc819d7efe82284010a330a0272331a2d12034f4c441802222436316534633962322d333035342d383635612d613238332d326466333362323733343361124d0a0461636d6512034f4c444802522436316534633962322d333035342d383635612d613238332d3264663333623237333433615a0b08d7d7fcd90610c0b6fc1d620b08d7d7fcd90610c0b6fc1d
4	2027-01-07 06:08:23.099206+00	{}	{}	\\x09d03a1b6705ca908322e1010ade010a0272341a340a046561737412044d494c4b1801222465306162623537342d356634302d383030302d383030302d3030303137623839653732341a340a04656173741204524943451801222465306162623537342d356635302d383030302d383030302d3030303137623839653732341a330a046561737412035445411801222465306162623537342d356636302d383030302d383030302d3030303137623839653732341a370a04656173741207e69daf202231221801222465306162623537342d356637302d383030302d383030302d303030313762383965373234
5	2027-01-07 06:08:23.138616+00	{}	{}	\\x09b69857cc4071e86d223b0a390a0272351a330a047765737412035445411801222439373130636533302d663564302d383030302d383030302d303030313431616435663435
6	2027-01-07 06:08:23.17424+00	{}	{}	\\x09c2fdff9554f452c2223b0a390a0272361a330a046561737412035445411802222465306162623537342d356636302d383030302d383030302d303030323761353837373839
7	2027-01-07 06:08:23.212275+00	{}	{}	\\x09842988efa64ed05d2281020a6f0a0272371a340a04656173741204524943451802222465306162623537342d356635302d383030302d383030302d3030303231323238366266621a330a046561737412035445411803222465306162623537342d356636302d383030302d383030302d303030333132323836626662128d010a0463617274120461636d651a04656173742204534f2d31280130013a0b08d793bef01110d0a0ef64420b08d7d7fcd90610d0a0ef644a2d0a013112035445411a01342201342a01303201303a013042140a03412d31120242311a013422060880b2f8841b4a260a04726963651204524943451a03302e352203302e352a01303201303a013042051a03302e35
8	2027-01-07 06:08:23.251727+00	{}	{}	\\x09f9c2f5ce82f5c59c1a04656173742281020a6f0a0272381a340a04656173741204524943451803222465306162623537342d356635302d383030302d383030302d3030303361306233313234301a330a046561737412035445411804222465306162623537342d356636302d383030302d383030302d303030346130623331323430128d010a0463617274120461636d651a04656173742204534f2d31280130023a0b08d793bef01110c8a5d177420b08d7d7fcd90610d0a0ef644a2d0a013112035445411a01342201342a01303201303a013042140a03412d31120242311a013422060880b2f8841b4a260a04726963651204524943451a03302e352203302e352a01303201303a013042051a03302e35
9	2027-01-07 06:08:23.287797+00	{}	{}	\\x09298e86acbbc604cf22a7010a390a0272391a330a046561737412035445411805222465306162623537342d356636302d383030302d383030302d303030353166313061623064126a0a0470616964120461636d651a04656173742204534f2d32280130013a0c08d793bef01110d8e5f68801420c08d7d7fcd90610d8e5f688014a300a013112035445411a023130220231302a01303201303a013042150a03412d31120242311a02313022060880b2f8841b
10	2027-01-07 06:08:23.323335+00	{}	{}	\\x097db6de4276a0f6f51a0465617374229a010a3a0a037231301a330a046561737412035445411806222465306162623537342d356636302d383030302d383030302d303030363434656261643662125c0a0470616964120461636d651a04656173742204534f2d3228013002420c08d7d7fcd90610d8e5f688014a300a013112035445411a023130220231302a01303201303a013042150a03412d31120242311a02313022060880b2f8841b
11	2027-01-07 06:08:23.361017+00	{}	{}	\\x09781f05f5920c7ada1a0465617374229a010a3a0a037231311a330a046561737412035445411807222465306162623537342d356636302d383030302d383030302d303030373630633237643861125c0a0470616964120461636d651a04656173742204534f2d3228013003420c08d7d7fcd90610d8e5f688014a300a013112035445411a023132220231322a01303201303a013042150a03412d31120242311a02313222060880b2f8841b
12	2027-01-07 06:08:23.393041+00	{}	{}	\\x0994f04e2bf34d17af1a0465617374223c0a3a0a037231321a330a046561737412035445411808222465306162623537342d356636302d383030302d383030302d303030386534376231376636
13	2027-01-07 06:08:23.421263+00	{}	{}	\\x09b71915db3938bea11a046561737422c9010a3a0a037231331a330a046561737412035445411809222465306162623537342d356636302d383030302d383030302d303030396466333932623437128a010a0470616964120461636d651a04656173742204534f2d3228013005420c08d7d7fcd90610d8e5f688014a5e0a013112035445411a023132220231302a01323201303a013042140a03412d31120242311a013422060880b2f8841b42170a06746f74652d31120242311a013622060880b2f8841b4a140a03412d31120242311a013222060880b2f8841b
14	2027-01-07 06:08:23.45101+00	{}	{}	\\x09f6f2e5847d59b458229a010a3a0a037231341a330a04656173741203544541180a222465306162623537342d356636302d383030302d383030302d303030613565653438373936125c0a0773686970706564120461636d651a04656173742204534f2d3328013001420c08d7d7fcd906108880f9d6014a2d0a013112035445411a01332201332a01303201303a013042140a03412d31120242311a013322060880b2f8841b
15	2027-01-07 06:08:23.484153+00	{}	{}	\\x09da01cd1fdca4fd641a0465617374229a010a3a0a037231351a330a04656173741203544541180b222465306162623537342d356636302d383030302d383030302d303030623065393133333333125c0a0773686970706564120461636d651a04656173742204534f2d3328023002420c08d7d7fcd906108880f9d6014a2d0a013112035445411a01332201302a01333201303a01304a140a03412d31120242311a013322060880b2f8841b
16	2027-01-07 06:08:23.512404+00	{}	{}	\\x096c0e3622cfe037462287010a3b0a037231361a340a04656173741204524943451804222465306162623537342d356635302d383030302d383030302d30303034613638643835623412480a0963616e63656c6c6564120461636d651a046561737428013001420c08d7d7fcd9061090aa9ef4014a1d0a01311204524943451a01312201312a01303201303a013042031a0131
17	2027-01-07 06:08:23.546361+00	{}	{}	\\x090d7d7805881f2c981a04656173742290010a3b0a037231371a340a04656173741204524943451805222465306162623537342d356635302d383030302d383030302d30303035616336326565653312430a0963616e63656c6c6564120461636d651a046561737428033002420c08d7d7fcd9061090aa9ef4014a180a01311204524943451a01312201302a01303201313a01301a0c0a01311204524943451a0131
18	2027-01-07 06:08:23.579359+00	{acme}	{r18}	\\x0921a213c96499ebf0222d0a050a0372313812240a0a6e657665722d6d616465120461636d6528033001420c08d7d7fcd90610b8f78f9402
19	2027-01-07 06:08:23.604334+00	{}	{}	\\x09c2ace113b76c55402293010a3b0a037231391a340a04656173741204524943451806222465306162623537342d356635302d383030302d383030302d30303036363266663035353612540a0765787069726564120461636d651a0465617374280130013a0c08d7d7fcd90610d0dbc5a002420c08d7d7fcd9061090d788a0024a1d0a01311204524943451a01322201322a01303201303a013042031a0132
20	2027-01-07 06:08:23.631733+00	{}	{}	\\x093177924fd5bdb50922ae010a3e0a037232301a370a04656173741207e69daf202231221802222465306162623537342d356637302d383030302d383030302d303030323430663339366235126c0a077061727469616c120461636d651a046561737428013001420c08d7d7fcd90610e8f493ad024a260a01311207e69daf202231221a0231322201392a01303201303a013342080a03412d311a01394a1b0a01321207554e4b4e4f574e1a01312201302a01303201303a0131
21	2027-01-07 06:08:23.659676+00	{}	{}	\\x090a5f02f1d15f8b731a046561737422dd010a3e0a037232311a370a04656173741207e69daf202231221803222465306162623537342d356637302d383030302d383030302d30303033306165643335373712630a077061727469616c120461636d651a046561737428013002420c08d7d7fcd90610e8f493ad024a1d0a01311207e69daf202231221a0231322201302a01303201303a0231324a1b0a01321207554e4b4e4f574e1a01312201302a01303201303a01311a2b73686f72742d7069636b2d353833656432333438656634646634356530643563303036306165643335373822077061727469616c2801
22	2027-01-07 06:08:23.68815+00	{acme}	{r22}	\\x09a236d41333237b821001228603080912456c696e6520312069732073686f7274206f6620534b55205445413a2072657175657374656420313030302c20617661696c61626c65203132362c2076657273696f6e2031311aad010a28747970652e676f6f676c65617069732e636f6d2f676f6f676c652e7270632e4572726f72496e666f1280010a12494e53554646494349454e545f53544f434b120873746f636b6164651a100a09617661696c61626c6512033132361a0d0a0776657273696f6e120231311a0c0a076c696e655f69641201311a110a097265717565737465641204313030301a0f0a0a6c696e655f636f756e741201311a0d0a06736b755f696412035445411a8a010a32747970652e676f6f676c65617069732e636f6d2f676f6f676c652e7270632e507265636f6e646974696f6e4661696c75726512540a520a044c494e4512035445411a456c696e6520312069732073686f7274206f6620534b55205445413a2072657175657374656420313030302c20617661696c61626c65203132362c2076657273696f6e203131
23	2027-01-07 06:08:23.713755+00	{}	{}	\\x09dc7ecabe63366f10223d0a3b0a037232331a340a04656173741204524943451807222465306162623537342d356635302d383030302d383030302d303030373838626130623834
24	2027-01-07 06:08:23.743451+00	{}	{}	\\x096b9bbb9778bb30dc223c0a3a0a037232341a330a04656173741203544541180c222465306162623537342d356636302d383030302d383030302d303030633865646165323438
25	2027-01-07 06:08:23.750982+00	{}	{}	\\x1a0465617374
26	2027-01-07 06:08:23.768684+00	{}	{}	\\x09e14297df6e53a4b2223c0a3a0a037232351a330a04656173741203544541180d222465306162623537342d356636302d383030302d383030302d303030643832323937623965
27	2027-01-07 06:08:23.798168+00	{}	{}	\\x0971bb0cced3c26b30223d0a3b0a037232361a340a04656173741204524943451809222465306162623537342d356635302d383030302d383030302d303030396136336533313232
28	2027-01-07 06:08:23.826552+00	{}	{}	\\x090af045bb00cf824a223d0a3b0a037232371a340a0465617374120452494345180a222465306162623537342d356635302d383030302d383030302d303030616130353530613633
29	2027-01-07 06:08:23.851319+00	{}	{}	\\x091a03cc4ea22ab76022ba010a6f0a037232381a330a04656173741203544541180e222465306162623537342d356636302d383030302d383030302d3030306532613361316166391a330a047765737412035445411801222463356439636362652d393338302d383030302d383030302d30303031326133613161663912470a046f70656e120461636d651a046561737422047765737430013a1d0a03544541120242311a060880b2f8841b2201392a01393201303a0130420c08d7d7fcd9061080aee79503
30	2027-01-07 06:08:23.875311+00	{}	{}	\\x0990da8f09ee67e2972285010a3a0a037232391a330a047765737412035445411802222463356439636362652d393338302d383030302d383030302d30303032316235646365373012470a046f70656e120461636d651a046561737422047765737430023a1d0a03544541120242311a060880b2f8841b2201392a01353201343a0130420c08d7d7fcd9061080aee79503
31	2027-01-07 06:08:23.899546+00	{}	{}	\\x0924c8ef0d8b54293b22b3010a710a037233301a340a0465617374120452494345180b222465306162623537342d356635302d383030302d383030302d3030306230306562613338321a340a04776573741204524943451801222463653531663931612d643762302d383030302d383030302d303030313030656261333832123e0a06636c6f736564120461636d651a046561737422047765737430013a120a04524943452201322a01323201303a0130420c08d7d7fcd90610e09ef0ac03
32	2027-01-07 06:08:23.923837+00	{}	{}	\\x09f5ef9520657ec58b227f0a3b0a037233311a340a04776573741204524943451802222463653531663931612d643762302d383030302d383030302d30303032633833393731393212400a06636c6f736564120461636d651a0465617374220477657374280130023a120a04524943452201322a01303201313a0131420c08d7d7fcd90610e09ef0ac03
33	2027-01-07 06:08:25.180226+00	{}	{}	\\x
34	2027-01-07 06:08:27.956137+00	{acme}	{r32}	\\x09a932d6ef72f9107e2287010a350a037233321a2e1204524943451801222464613134613236652d336365352d383562372d393737382d396439616463643934386138124e0a0461636d651204524943451a045269636522026b6738014801522464613134613236652d336365352d383562372d393737382d3964396164636439343861385a0c08dbd7fcd90610c8aaf1c703
\.


--
-- Data for Name: delivery; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.delivery (only_row, step, holder, lease_end, controls) FROM stdin;
t	33	replica-0 ee0e1e03	2027-01-07 06:08:27.210699+00	\\x
\.


--
-- Data for Name: documents; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.documents (stamp, kind, owner_id, warehouse_id, sku_id, id, state) FROM stdin;
3a90df02-811f-46d5-928a-7130c553345f	product	acme		TEA		{"fields":{"name":"Green \\"tea\\"\\n绿茶","unit":"tin","price":"4.95","currency":"EUR","disabled":false,"whole_units":true},"version":1,"last_event_id":"33fce90c-6c0f-876d-ad56-41f7505df25c","last_request_id":"r1","update_time":1799302103007759}
02694518-005a-f7c5-11b7-5f56ad3de401	product	acme		OLD		{"fields":null,"version":2,"last_event_id":"61e4c9b2-3054-865a-a283-2df33b27343a","last_request_id":"r3","update_time":1799302103062856}
f3b1921d-4268-77d1-f480-bffbfa4b4095	batch	acme	east	MILK	past	{"expire_time":1577836800000000}
f3b1921d-4268-77d1-f480-bffbfa4b4095	batch	acme	east	MILK	soon	{"expire_time":1799302105068995}
f3b1921d-4268-77d1-f480-bffbfa4b4095	batch	acme	east	TEA	B1	{"expire_time":7258118400000000}
f3b1921d-4268-77d1-f480-bffbfa4b4095	batch	acme	east	TEA	B2	{"expire_time":7289654400000000}
f3b1921d-4268-77d1-f480-bffbfa4b4095	lock	acme	east		expired-2bb06e0abb5745f430b2f6597b89e725	{"sku_ids":["MILK"]}
f3b1921d-4268-77d1-f480-bffbfa4b4095	lock	acme	east		return-1	{"sku_ids":["RICE"]}
1462b027-1fa5-c884-0d32-687183040d48	lock	acme	east		short-pick-583ed2348ef4df45e0d5c0060aed3578	{"sku_ids":["杯 \\"1\\""]}
29230566-527a-8cee-9797-1bf9d9abb42f	lock	acme	east		recall	{"sku_ids":["TEA"]}
a29ce1a5-373d-3168-3fac-2e53b346f89e	lock	acme	east		damp	{"sku_ids":["RICE"]}
ff6948ea-e7d7-5513-74c4-b19e7b841770	batch	acme	west	TEA	B1	{"expire_time":7258118400000000}
016692c6-bc14-c798-d397-d77b8e96943f	transfer	acme			open	{"warehouse_id":"east","to_warehouse_id":"west","version":2,"lines":[{"sku_id":"TEA","batch_no":"B1","expire_time":7258118400000000,"dispatched":"9","received":"4","written_off":"0"}],"create_time":1799302103851040}
a8e86aa4-342b-1cde-7a3d-c00fed9291ee	transfer	acme			closed	{"warehouse_id":"east","to_warehouse_id":"west","version":2,"lines":[{"sku_id":"RICE","batch_no":"","expire_time":null,"dispatched":"2","received":"1","written_off":"1"}],"create_time":1799302103899420}
5632a92c-6fe3-610e-cc0a-43fdffb7774c	lock	acme	east		expired-f184903d37e300841f38fb6f24f82c9a	{"sku_ids":["MILK"]}
bccc0ff8-cbb9-a26c-32ac-5f27b09fb5bc	product	acme		RICE		{"fields":{"name":"Rice","unit":"kg","price":null,"currency":"","disabled":false,"whole_units":false},"version":1,"last_event_id":"da14a26e-3ce5-85b7-9778-9d9adcd948a8","last_request_id":"r32","update_time":1799302107956061}
\.


--
-- Data for Name: failed_deliveries; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.failed_deliveries (owner_id, warehouse_id, sku_id, version, event_id, attempts, last_error, create_time, next_attempt_time) FROM stdin;
acme		TEA	1	33fce90c-6c0f-876d-ad56-41f7505df25c	2	NoPerm: No permissions to access a key	2027-01-07 06:08:23.026191+00	\N
acme		OLD	2	61e4c9b2-3054-865a-a283-2df33b27343a	2	NoPerm: No permissions to access a key	2027-01-07 06:08:23.062511+00	\N
\.


--
-- Data for Name: feed; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.feed (step, stamp, complete_time, generation, server, horizon, entries) FROM stdin;
1	2027-01-07 06:08:22.826308+00	2027-01-07 06:08:22.826308+00	-1		\N	
2	2027-01-07 06:08:22.899995+00	2027-01-07 06:08:22.899995+00	2017144279001867853	1799302102.714832/16522	734:734:	
3	2027-01-07 06:08:23.019225+00	2027-01-07 06:08:23.019225+00	2017144279001867853	1799302102.714832/16522	739:739:	{"owner":"acme","warehouse":"","sku":"TEA","first":1,"version":1,"event":"33fce90c-6c0f-876d-ad56-41f7505df25c","time":1799302103007759,"product":{"fields":{"name":"Green \\"tea\\"\\n绿茶","unit":"tin","price":"4.95","currency":"EUR","disabled":false,"whole_units":true},"version":1,"last_event_id":"33fce90c-6c0f-876d-ad56-41f7505df25c","last_request_id":"r1","update_time":1799302103007759}}
4	2027-01-07 06:08:23.056113+00	2027-01-07 06:08:23.056113+00	2017144279001867853	1799302102.714832/16522	743:743:	{"owner":"acme","warehouse":"","sku":"OLD","first":1,"version":1,"event":"ca01be94-3abd-85f9-b8bc-0634e3df484b","time":1799302103037469,"product":{"fields":{"name":"","unit":"","price":null,"currency":"","disabled":true,"whole_units":false},"version":1,"last_event_id":"ca01be94-3abd-85f9-b8bc-0634e3df484b","last_request_id":"r2","update_time":1799302103037469}}
5	2027-01-07 06:08:23.074503+00	2027-01-07 06:08:23.074503+00	2017144279001867853	1799302102.714832/16522	748:748:	{"owner":"acme","warehouse":"","sku":"OLD","first":2,"version":2,"event":"61e4c9b2-3054-865a-a283-2df33b27343a","time":1799302103062856,"product":{"fields":null,"version":2,"last_event_id":"61e4c9b2-3054-865a-a283-2df33b27343a","last_request_id":"r3","update_time":1799302103062856}}
6	2027-01-07 06:08:23.109652+00	2027-01-07 06:08:23.109652+00	2017144279001867853	1799302102.714832/16522	752:752:	{"owner":"acme","warehouse":"east","sku":"MILK","first":1,"version":1,"event":"e0abb574-5f40-8000-8000-00017b89e724","time":1799302103098637}\n{"owner":"acme","warehouse":"east","sku":"TEA","first":1,"version":1,"event":"e0abb574-5f60-8000-8000-00017b89e724","time":1799302103098637}\n{"owner":"acme","warehouse":"east","sku":"RICE","first":1,"version":1,"event":"e0abb574-5f50-8000-8000-00017b89e724","time":1799302103098637}\n{"owner":"acme","warehouse":"east","sku":"杯 \\"1\\"","first":1,"version":1,"event":"e0abb574-5f70-8000-8000-00017b89e724","time":1799302103098637}
7	2027-01-07 06:08:23.143538+00	2027-01-07 06:08:23.143538+00	2017144279001867853	1799302102.714832/16522	755:755:	{"owner":"globex","warehouse":"west","sku":"TEA","first":1,"version":1,"event":"9710ce30-f5d0-8000-8000-000141ad5f45","time":1799302103138203}
8	2027-01-07 06:08:23.181088+00	2027-01-07 06:08:23.181088+00	2017144279001867853	1799302102.714832/16522	760:760:	{"owner":"acme","warehouse":"east","sku":"TEA","first":2,"version":2,"event":"e0abb574-5f60-8000-8000-00027a587789","time":1799302103173685}
9	2027-01-07 06:08:23.232738+00	2027-01-07 06:08:23.232738+00	2017144279001867853	1799302102.714832/16522	765:765:	{"owner":"acme","warehouse":"east","sku":"TEA","first":3,"version":3,"event":"e0abb574-5f60-8000-8000-000312286bfb","time":1799302103211538}\n{"owner":"acme","warehouse":"east","sku":"RICE","first":2,"version":2,"event":"e0abb574-5f50-8000-8000-000212286bfb","time":1799302103211538}
10	2027-01-07 06:08:23.269921+00	2027-01-07 06:08:23.269921+00	2017144279001867853	1799302102.714832/16522	769:769:	{"owner":"acme","warehouse":"east","sku":"RICE","first":3,"version":3,"event":"e0abb574-5f50-8000-8000-0003a0b31240","time":1799302103250893}\n{"owner":"acme","warehouse":"east","sku":"TEA","first":4,"version":4,"event":"e0abb574-5f60-8000-8000-0004a0b31240","time":1799302103250893}
11	2027-01-07 06:08:23.305069+00	2027-01-07 06:08:23.305069+00	2017144279001867853	1799302102.714832/16522	773:773:	{"owner":"acme","warehouse":"east","sku":"TEA","first":5,"version":5,"event":"e0abb574-5f60-8000-8000-00051f10ab0d","time":1799302103287159}
12	2027-01-07 06:08:23.34032+00	2027-01-07 06:08:23.34032+00	2017144279001867853	1799302102.714832/16522	777:777:	{"owner":"acme","warehouse":"east","sku":"TEA","first":6,"version":6,"event":"e0abb574-5f60-8000-8000-000644ebad6b","time":1799302103322456}
13	2027-01-07 06:08:23.37511+00	2027-01-07 06:08:23.37511+00	2017144279001867853	1799302102.714832/16522	781:781:	{"owner":"acme","warehouse":"east","sku":"TEA","first":7,"version":7,"event":"e0abb574-5f60-8000-8000-000760c27d8a","time":1799302103360546}
14	2027-01-07 06:08:23.409305+00	2027-01-07 06:08:23.409305+00	2017144279001867853	1799302102.714832/16522	786:786:	{"owner":"acme","warehouse":"east","sku":"TEA","first":8,"version":8,"event":"e0abb574-5f60-8000-8000-0008e47b17f6","time":1799302103392638}
15	2027-01-07 06:08:23.427707+00	2027-01-07 06:08:23.427707+00	2017144279001867853	1799302102.714832/16522	789:789:	{"owner":"acme","warehouse":"east","sku":"TEA","first":9,"version":9,"event":"e0abb574-5f60-8000-8000-0009df392b47","time":1799302103421149}
16	2027-01-07 06:08:23.462187+00	2027-01-07 06:08:23.462187+00	2017144279001867853	1799302102.714832/16522	792:792:	{"owner":"acme","warehouse":"east","sku":"TEA","first":10,"version":10,"event":"e0abb574-5f60-8000-8000-000a5ee48796","time":1799302103450773}
17	2027-01-07 06:08:23.497814+00	2027-01-07 06:08:23.497814+00	2017144279001867853	1799302102.714832/16522	796:796:	{"owner":"acme","warehouse":"east","sku":"TEA","first":11,"version":11,"event":"e0abb574-5f60-8000-8000-000b0e913333","time":1799302103483810}
18	2027-01-07 06:08:23.517728+00	2027-01-07 06:08:23.517728+00	2017144279001867853	1799302102.714832/16522	799:799:	{"owner":"acme","warehouse":"east","sku":"RICE","first":4,"version":4,"event":"e0abb574-5f50-8000-8000-0004a68d85b4","time":1799302103512202}
19	2027-01-07 06:08:23.554139+00	2027-01-07 06:08:23.554139+00	2017144279001867853	1799302102.714832/16522	802:802:	{"owner":"acme","warehouse":"east","sku":"RICE","first":5,"version":5,"event":"e0abb574-5f50-8000-8000-0005ac62eee3","time":1799302103546183}
20	2027-01-07 06:08:23.606528+00	2027-01-07 06:08:23.606528+00	2017144279001867853	1799302102.714832/16522	808:808:	{"owner":"acme","warehouse":"east","sku":"RICE","first":6,"version":6,"event":"e0abb574-5f50-8000-8000-000662ff0556","time":1799302103604122}
21	2027-01-07 06:08:23.639882+00	2027-01-07 06:08:23.639882+00	2017144279001867853	1799302102.714832/16522	812:812:	{"owner":"acme","warehouse":"east","sku":"杯 \\"1\\"","first":2,"version":2,"event":"e0abb574-5f70-8000-8000-000240f396b5","time":1799302103631569}
22	2027-01-07 06:08:23.673251+00	2027-01-07 06:08:23.673251+00	2017144279001867853	1799302102.714832/16522	816:816:	{"owner":"acme","warehouse":"east","sku":"杯 \\"1\\"","first":3,"version":3,"event":"e0abb574-5f70-8000-8000-00030aed3577","time":1799302103659346}
23	2027-01-07 06:08:23.724003+00	2027-01-07 06:08:23.724003+00	2017144279001867853	1799302102.714832/16522	821:821:	{"owner":"acme","warehouse":"east","sku":"RICE","first":7,"version":7,"event":"e0abb574-5f50-8000-8000-000788ba0b84","time":1799302103713546}
24	2027-01-07 06:08:23.757092+00	2027-01-07 06:08:23.724003+00	2017144279001867853	1799302102.714832/16522	\N	{"owner":"acme","warehouse":"east","sku":"TEA","first":12,"version":12,"event":"e0abb574-5f60-8000-8000-000c8edae248","time":1799302103743126}
25	2027-01-07 06:08:23.757092+00	2027-01-07 06:08:23.757092+00	2017144279001867853	1799302102.714832/16522	826:826:	{"owner":"acme","warehouse":"east","sku":"RICE","first":8,"version":8,"event":"e0abb574-5f50-8000-8000-000816b9030f","time":1799302103750844}
26	2027-01-07 06:08:23.774999+00	2027-01-07 06:08:23.774999+00	2017144279001867853	1799302102.714832/16522	829:829:	{"owner":"acme","warehouse":"east","sku":"TEA","first":13,"version":13,"event":"e0abb574-5f60-8000-8000-000d82297b9e","time":1799302103768241}
27	2027-01-07 06:08:23.808343+00	2027-01-07 06:08:23.808343+00	2017144279001867853	1799302102.714832/16522	832:832:	{"owner":"acme","warehouse":"east","sku":"RICE","first":9,"version":9,"event":"e0abb574-5f50-8000-8000-0009a63e3122","time":1799302103797774}
28	2027-01-07 06:08:23.843924+00	2027-01-07 06:08:23.843924+00	2017144279001867853	1799302102.714832/16522	836:836:	{"owner":"acme","warehouse":"east","sku":"RICE","first":10,"version":10,"event":"e0abb574-5f50-8000-8000-000aa0550a63","time":1799302103826376}
29	2027-01-07 06:08:23.862296+00	2027-01-07 06:08:23.862296+00	2017144279001867853	1799302102.714832/16522	839:839:	{"owner":"acme","warehouse":"west","sku":"TEA","first":1,"version":1,"event":"c5d9ccbe-9380-8000-8000-00012a3a1af9","time":1799302103851040}\n{"owner":"acme","warehouse":"east","sku":"TEA","first":14,"version":14,"event":"e0abb574-5f60-8000-8000-000e2a3a1af9","time":1799302103851040}
30	2027-01-07 06:08:23.880432+00	2027-01-07 06:08:23.880432+00	2017144279001867853	1799302102.714832/16522	842:842:	{"owner":"acme","warehouse":"west","sku":"TEA","first":2,"version":2,"event":"c5d9ccbe-9380-8000-8000-00021b5dce70","time":1799302103874962}
31	2027-01-07 06:08:23.914843+00	2027-01-07 06:08:23.914843+00	2017144279001867853	1799302102.714832/16522	846:846:	{"owner":"acme","warehouse":"west","sku":"RICE","first":1,"version":1,"event":"ce51f91a-d7b0-8000-8000-000100eba382","time":1799302103899420}\n{"owner":"acme","warehouse":"east","sku":"RICE","first":11,"version":11,"event":"e0abb574-5f50-8000-8000-000b00eba382","time":1799302103899420}
32	2027-01-07 06:08:23.931911+00	2027-01-07 06:08:23.931911+00	2017144279001867853	1799302102.714832/16522	849:849:	{"owner":"acme","warehouse":"west","sku":"RICE","first":2,"version":2,"event":"ce51f91a-d7b0-8000-8000-0002c8397192","time":1799302103923720}
33	2027-01-07 06:08:25.18277+00	2027-01-07 06:08:25.18277+00	2017144279001867853	1799302102.714832/16522	855:855:	{"owner":"acme","warehouse":"east","sku":"MILK","first":2,"version":2,"event":"e0abb574-5f40-8000-8000-000224f82c99","time":1799302105180071}
\.


--
-- Data for Name: holds; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.holds (create_time, standing, owner_id, sku_id, warehouse_id, location_id, batch_no, reservation_ids) FROM stdin;
2027-01-07 06:08:23.211538+00	2	acme	RICE	east			{cart}
2027-01-07 06:08:23.211538+00	2	acme	TEA	east	A-1	B1	{cart}
2027-01-07 06:08:23.287159+00	1	acme	TEA	east	A-1	B1	{paid}
2027-01-07 06:08:23.287159+00	1	acme	TEA	east	tote-1	B1	{paid}
2027-01-07 06:08:23.631569+00	0	acme	UNKNOWN	east			{partial}
2027-01-07 06:08:23.631569+00	0	acme	杯 "1"	east			{partial}
\.


--
-- Data for Name: items; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.items (last_event_id, item_no, version, free, reserved, locked, next_expire_time, owner_id, warehouse_id, sku_id, state) FROM stdin;
9710ce30-f5d0-8000-8000-000141ad5f45	10381152161629	1	70000	0	0	\N	globex	west	TEA	{"positions":[{"place":["",""],"counts":["7","0","0"],"receive_time":1799302103138203}],"last_request_id":"r5","update_time":1799302103138203}
e0abb574-5f70-8000-8000-00030aed3577	15439255520759	3	0	0	90000	\N	acme	east	杯 "1"	{"positions":[{"place":["A-1",""],"counts":["9","0","9"],"receive_time":1799302103098637}],"locks":[{"lock_id":"short-pick-583ed2348ef4df45e0d5c0060aed3578","kind":"short_pick","reason":"short pick","scope":{"location_id":"A-1","batch_no":""},"holdings":[[["A-1",""],"9"]],"create_time":1799302103659346}],"last_request_id":"r21","update_time":1799302103659346}
e0abb574-5f60-8000-8000-000e2a3a1af9	15439255520758	14	720000	140000	480000	2200-01-01 00:00:00+00	acme	east	TEA	{"positions":[{"place":["A-1","B1"],"counts":["80","8","0"],"expire_time":7258118400000000,"receive_time":1799302103098637},{"place":["A-2","B2"],"counts":["48","0","48"],"expire_time":7289654400000000,"receive_time":1799302103098637},{"place":["tote-1","B1"],"counts":["6","6","0"],"expire_time":7258118400000000,"receive_time":1799302103098637}],"locks":[{"lock_id":"recall","kind":"standing","reason":"recall","scope":{"batch_no":"B2"},"holdings":[[["A-2","B2"],"48"]],"create_time":1799302103768241}],"safety_stock":"5","last_request_id":"r28","update_time":1799302103851040}
c5d9ccbe-9380-8000-8000-00021b5dce70	13596202101048	2	40000	0	0	2200-01-01 00:00:00+00	acme	west	TEA	{"positions":[{"place":["W-1","B1"],"counts":["4","0","0"],"expire_time":7258118400000000,"receive_time":1799302103874962}],"in_transit":"5","last_request_id":"r29","update_time":1799302103874962}
e0abb574-5f50-8000-8000-000b00eba382	15439255520757	11	147500	5000	50000	\N	acme	east	RICE	{"positions":[{"place":["",""],"counts":["17.25","0.5","2"],"receive_time":1799302103098637},{"place":["dock",""],"counts":["3","0","3"],"receive_time":1799302103098637}],"locks":[{"lock_id":"return-1","kind":"quantity","reason":"arrived locked","scope":{},"holdings":[[["dock",""],"3"]],"create_time":1799302103098637},{"lock_id":"damp","kind":"quantity","reason":"damp","scope":{},"holdings":[[["",""],"2"]],"create_time":1799302103797774}],"last_request_id":"r30","update_time":1799302103899420}
e0abb574-5f40-8000-8000-000224f82c99	15439255520756	2	0	0	100000	\N	acme	east	MILK	{"positions":[{"place":["C-1","past"],"counts":["4","0","4"],"expire_time":1577836800000000,"receive_time":1799302103098637},{"place":["C-1","soon"],"counts":["6","0","6"],"expire_time":1799302105068995,"receive_time":1799302103098637}],"locks":[{"lock_id":"expired-2bb06e0abb5745f430b2f6597b89e725","kind":"expiry","reason":"expired","scope":{"batch_no":"past"},"holdings":[[["C-1","past"],"4"]],"create_time":1799302103098637},{"lock_id":"expired-f184903d37e300841f38fb6f24f82c9a","kind":"expiry","reason":"expired","scope":{"batch_no":"soon"},"holdings":[[["C-1","soon"],"6"]],"create_time":1799302105180071}],"last_request_id":"expiry-01a2eec3-485b-70f3-8afa-1e7253e06fe7","update_time":1799302105180071}
ce51f91a-d7b0-8000-8000-0002c8397192	14178216684923	2	10000	0	0	\N	acme	west	RICE	{"positions":[{"place":["",""],"counts":["1","0","0"],"receive_time":1799302103923720}],"last_request_id":"r31","update_time":1799302103923720}
\.


--
-- Data for Name: ledger; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.ledger (item_no, first_version, last_version, create_time, owner_id, warehouse_id, sku_id, changes) FROM stdin;
15439255520756	1	1	2027-01-07 06:08:23.098637+00	acme	east	MILK	{"event_id":"e0abb574-5f40-8000-8000-00017b89e724","create_time":1799302103098637,"request_id":"r4","biz_no":"PO-1","detail":{"kind":"receive","biz_type":"purchase","operator_id":"scanner-4","totals":{"counts":["10","0","4"]},"movements":[{"place":["C-1","past"],"before":["0","0","0"],"after":["4","0","4"]},{"place":["C-1","soon"],"before":["0","0","0"],"after":["6","0","0"]}]}}
15439255520757	1	1	2027-01-07 06:08:23.098637+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-00017b89e724","create_time":1799302103098637,"request_id":"r4","biz_no":"PO-1","detail":{"kind":"receive","biz_type":"purchase","operator_id":"scanner-4","totals":{"counts":["23.5","0","3"]},"movements":[{"place":["",""],"before":["0","0","0"],"after":["20.5","0","0"]},{"place":["dock",""],"before":["0","0","0"],"after":["3","0","3"]}]}}
15439255520758	1	1	2027-01-07 06:08:23.098637+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-00017b89e724","create_time":1799302103098637,"request_id":"r4","biz_no":"PO-1","detail":{"kind":"receive","biz_type":"purchase","operator_id":"scanner-4","totals":{"counts":["150","0","0"]},"movements":[{"place":["A-1","B1"],"before":["0","0","0"],"after":["100","0","0"]},{"place":["A-2","B2"],"before":["0","0","0"],"after":["50","0","0"]}]}}
15439255520759	1	1	2027-01-07 06:08:23.098637+00	acme	east	杯 "1"	{"event_id":"e0abb574-5f70-8000-8000-00017b89e724","create_time":1799302103098637,"request_id":"r4","biz_no":"PO-1","detail":{"kind":"receive","biz_type":"purchase","operator_id":"scanner-4","totals":{"counts":["9","0","0"]},"movements":[{"place":["A-1",""],"before":["0","0","0"],"after":["9","0","0"]}]}}
10381152161629	1	1	2027-01-07 06:08:23.138203+00	globex	west	TEA	{"event_id":"9710ce30-f5d0-8000-8000-000141ad5f45","create_time":1799302103138203,"request_id":"r5","detail":{"kind":"receive","totals":{"counts":["7","0","0"]},"movements":[{"place":["",""],"before":["0","0","0"],"after":["7","0","0"]}]}}
15439255520758	2	2	2027-01-07 06:08:23.173685+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-00027a587789","create_time":1799302103173685,"request_id":"r6","detail":{"kind":"set_safety_stock","totals":{"counts":["150","0","0"],"safety_stock":"5"},"movements":[]}}
15439255520757	2	2	2027-01-07 06:08:23.211538+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-000212286bfb","create_time":1799302103211538,"request_id":"r7","biz_no":"SO-1","detail":{"kind":"reserve","reservation_ids":["cart"],"totals":{"counts":["23.5","0.5","3"]},"movements":[{"place":["",""],"before":["20.5","0","0"],"after":["20.5","0.5","0"]}]}}
15439255520758	3	3	2027-01-07 06:08:23.211538+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-000312286bfb","create_time":1799302103211538,"request_id":"r7","biz_no":"SO-1","detail":{"kind":"reserve","reservation_ids":["cart"],"totals":{"counts":["150","4","0"],"safety_stock":"5"},"movements":[{"place":["A-1","B1"],"before":["100","0","0"],"after":["100","4","0"]}]}}
15439255520757	3	3	2027-01-07 06:08:23.250893+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-0003a0b31240","create_time":1799302103250893,"request_id":"r8","detail":{"kind":"extend","reservation_ids":["cart"],"totals":{"counts":["23.5","0.5","3"]},"movements":[]}}
15439255520758	4	4	2027-01-07 06:08:23.250893+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-0004a0b31240","create_time":1799302103250893,"request_id":"r8","detail":{"kind":"extend","reservation_ids":["cart"],"totals":{"counts":["150","4","0"],"safety_stock":"5"},"movements":[]}}
15439255520758	5	5	2027-01-07 06:08:23.287159+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-00051f10ab0d","create_time":1799302103287159,"request_id":"r9","biz_no":"SO-2","detail":{"kind":"reserve","reservation_ids":["paid"],"totals":{"counts":["150","14","0"],"safety_stock":"5"},"movements":[{"place":["A-1","B1"],"before":["100","4","0"],"after":["100","14","0"]}]}}
15439255520758	6	6	2027-01-07 06:08:23.322456+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-000644ebad6b","create_time":1799302103322456,"request_id":"r10","biz_no":"SO-2","detail":{"kind":"confirm","reservation_ids":["paid"],"totals":{"counts":["150","14","0"],"safety_stock":"5"},"movements":[]}}
15439255520758	7	7	2027-01-07 06:08:23.360546+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-000760c27d8a","create_time":1799302103360546,"request_id":"r11","detail":{"kind":"amend","reservation_ids":["paid"],"totals":{"counts":["150","16","0"],"safety_stock":"5"},"movements":[{"place":["A-1","B1"],"before":["100","14","0"],"after":["100","16","0"]}]}}
15439255520758	8	8	2027-01-07 06:08:23.392638+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-0008e47b17f6","create_time":1799302103392638,"request_id":"r12","detail":{"kind":"move","reservation_ids":["paid"],"totals":{"counts":["150","16","0"],"safety_stock":"5"},"movements":[{"place":["A-1","B1"],"before":["100","16","0"],"after":["94","10","0"]},{"place":["tote-1","B1"],"before":["0","0","0"],"after":["6","6","0"]}]}}
15439255520758	9	9	2027-01-07 06:08:23.421149+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-0009df392b47","create_time":1799302103421149,"request_id":"r13","biz_no":"SO-2","detail":{"kind":"commit","reservation_ids":["paid"],"totals":{"counts":["148","14","0"],"safety_stock":"5"},"movements":[{"place":["A-1","B1"],"before":["94","10","0"],"after":["92","8","0"]}]}}
15439255520758	10	10	2027-01-07 06:08:23.450773+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-000a5ee48796","create_time":1799302103450773,"request_id":"r14","biz_no":"SO-3","detail":{"kind":"reserve","reservation_ids":["shipped"],"totals":{"counts":["148","17","0"],"safety_stock":"5"},"movements":[{"place":["A-1","B1"],"before":["92","8","0"],"after":["92","11","0"]}]}}
15439255520758	11	11	2027-01-07 06:08:23.48381+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-000b0e913333","create_time":1799302103483810,"request_id":"r15","detail":{"kind":"commit","reservation_ids":["shipped"],"totals":{"counts":["145","14","0"],"safety_stock":"5"},"movements":[{"place":["A-1","B1"],"before":["92","11","0"],"after":["89","8","0"]}]}}
15439255520757	4	4	2027-01-07 06:08:23.512202+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-0004a68d85b4","create_time":1799302103512202,"request_id":"r16","detail":{"kind":"reserve","reservation_ids":["cancelled"],"totals":{"counts":["23.5","1.5","3"]},"movements":[{"place":["",""],"before":["20.5","0.5","0"],"after":["20.5","1.5","0"]}]}}
15439255520757	5	5	2027-01-07 06:08:23.546183+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-0005ac62eee3","create_time":1799302103546183,"request_id":"r17","detail":{"kind":"release","reservation_ids":["cancelled"],"totals":{"counts":["23.5","0.5","3"]},"movements":[{"place":["",""],"before":["20.5","1.5","0"],"after":["20.5","0.5","0"]}]}}
15439255520757	6	6	2027-01-07 06:08:23.604122+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-000662ff0556","create_time":1799302103604122,"request_id":"r19","detail":{"kind":"reserve","reservation_ids":["expired"],"totals":{"counts":["23.5","2.5","3"]},"movements":[{"place":["",""],"before":["20.5","0.5","0"],"after":["20.5","2.5","0"]}]}}
15439255520759	2	2	2027-01-07 06:08:23.631569+00	acme	east	杯 "1"	{"event_id":"e0abb574-5f70-8000-8000-000240f396b5","create_time":1799302103631569,"request_id":"r20","detail":{"kind":"reserve","reservation_ids":["partial"],"totals":{"counts":["9","9","0"]},"movements":[{"place":["A-1",""],"before":["9","0","0"],"after":["9","9","0"]}]}}
15439255520759	3	3	2027-01-07 06:08:23.659346+00	acme	east	杯 "1"	{"event_id":"e0abb574-5f70-8000-8000-00030aed3577","create_time":1799302103659346,"request_id":"r21","detail":{"kind":"short_pick","reason":"short pick","reservation_ids":["partial"],"totals":{"counts":["9","0","9"]},"movements":[{"place":["A-1",""],"before":["9","9","0"],"after":["9","0","9"]}]}}
15439255520757	7	7	2027-01-07 06:08:23.713546+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-000788ba0b84","create_time":1799302103713546,"request_id":"r23","detail":{"kind":"adjust","reason":"spilt","totals":{"counts":["23.25","2.5","3"]},"movements":[{"place":["",""],"before":["20.5","2.5","0"],"after":["20.25","2.5","0"]}]}}
15439255520758	12	12	2027-01-07 06:08:23.743126+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-000c8edae248","create_time":1799302103743126,"request_id":"r24","detail":{"kind":"count","totals":{"counts":["143","14","0"],"safety_stock":"5"},"movements":[{"place":["A-2","B2"],"before":["50","0","0"],"after":["48","0","0"]}]}}
15439255520757	8	8	2027-01-07 06:08:23.750844+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-000816b9030f","create_time":1799302103750844,"request_id":"expiry-01a2eec3-42c6-7648-9853-ebb872e6c06e","detail":{"kind":"expire","caller":"stockade","reservation_ids":["expired"],"totals":{"counts":["23.25","0.5","3"]},"movements":[{"place":["",""],"before":["20.25","2.5","0"],"after":["20.25","0.5","0"]}]}}
15439255520758	13	13	2027-01-07 06:08:23.768241+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-000d82297b9e","create_time":1799302103768241,"request_id":"r25","detail":{"kind":"lock","reason":"recall","totals":{"counts":["143","14","48"],"safety_stock":"5"},"movements":[{"place":["A-2","B2"],"before":["48","0","0"],"after":["48","0","48"]}]}}
15439255520757	9	9	2027-01-07 06:08:23.797774+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-0009a63e3122","create_time":1799302103797774,"request_id":"r26","detail":{"kind":"lock","reason":"damp","totals":{"counts":["23.25","0.5","6"]},"movements":[{"place":["",""],"before":["20.25","0.5","0"],"after":["20.25","0.5","3"]}]}}
15439255520757	10	10	2027-01-07 06:08:23.826376+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-000aa0550a63","create_time":1799302103826376,"request_id":"r27","detail":{"kind":"unlock","reason":"damp","totals":{"counts":["22.25","0.5","5"]},"movements":[{"place":["",""],"before":["20.25","0.5","3"],"after":["19.25","0.5","2"]}]}}
13596202101048	1	1	2027-01-07 06:08:23.85104+00	acme	west	TEA	{"event_id":"c5d9ccbe-9380-8000-8000-00012a3a1af9","create_time":1799302103851040,"request_id":"r28","detail":{"kind":"dispatch_transfer","totals":{"counts":["0","0","0"],"in_transit":"9"},"movements":[]}}
15439255520758	14	14	2027-01-07 06:08:23.85104+00	acme	east	TEA	{"event_id":"e0abb574-5f60-8000-8000-000e2a3a1af9","create_time":1799302103851040,"request_id":"r28","detail":{"kind":"dispatch_transfer","totals":{"counts":["134","14","48"],"safety_stock":"5"},"movements":[{"place":["A-1","B1"],"before":["89","8","0"],"after":["80","8","0"]}]}}
13596202101048	2	2	2027-01-07 06:08:23.874962+00	acme	west	TEA	{"event_id":"c5d9ccbe-9380-8000-8000-00021b5dce70","create_time":1799302103874962,"request_id":"r29","detail":{"kind":"receive_transfer","totals":{"counts":["4","0","0"],"in_transit":"5"},"movements":[{"place":["W-1","B1"],"before":["0","0","0"],"after":["4","0","0"]}]}}
14178216684923	1	1	2027-01-07 06:08:23.89942+00	acme	west	RICE	{"event_id":"ce51f91a-d7b0-8000-8000-000100eba382","create_time":1799302103899420,"request_id":"r30","detail":{"kind":"dispatch_transfer","totals":{"counts":["0","0","0"],"in_transit":"2"},"movements":[]}}
15439255520757	11	11	2027-01-07 06:08:23.89942+00	acme	east	RICE	{"event_id":"e0abb574-5f50-8000-8000-000b00eba382","create_time":1799302103899420,"request_id":"r30","detail":{"kind":"dispatch_transfer","totals":{"counts":["20.25","0.5","5"]},"movements":[{"place":["",""],"before":["19.25","0.5","2"],"after":["17.25","0.5","2"]}]}}
14178216684923	2	2	2027-01-07 06:08:23.92372+00	acme	west	RICE	{"event_id":"ce51f91a-d7b0-8000-8000-0002c8397192","create_time":1799302103923720,"request_id":"r31","detail":{"kind":"receive_transfer","totals":{"counts":["1","0","0"]},"movements":[{"place":["",""],"before":["0","0","0"],"after":["1","0","0"]}]}}
15439255520756	2	2	2027-01-07 06:08:25.180071+00	acme	east	MILK	{"event_id":"e0abb574-5f40-8000-8000-000224f82c99","create_time":1799302105180071,"request_id":"expiry-01a2eec3-485b-70f3-8afa-1e7253e06fe7","detail":{"kind":"expire_batch","caller":"stockade","totals":{"counts":["10","0","10"]},"movements":[{"place":["C-1","soon"],"before":["6","0","0"],"after":["6","0","6"]}]}}
\.


--
-- Data for Name: locked_items; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.locked_items (owner_id, warehouse_id, sku_id) FROM stdin;
acme	east	MILK
acme	east	RICE
acme	east	杯 "1"
acme	east	TEA
\.


--
-- Data for Name: migrations; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	stock	2027-01-07 06:08:22.780118+00	t	\\x26b665c602b4cee685d7686cba92c57464fd39727f0d475f0d1469f1a5ae298cca01415afbab99b751a544d5a92ac52a	39721393
2	commit	2027-01-07 06:08:22.820628+00	t	\\xed3e88d5c116df31185ad57eab9ac4590d9d6ad86132ab28042387f0050f17845561817d46701b7ca7b9325a22ca6459	5154255
3	feed	2027-01-07 06:08:22.826308+00	t	\\x66eb207829deae7dc3769bcc180868b75d6efb98bc2789611623e5b706e1084f583d7f7ae1b8728cad4e82304060eeab	19928889
4	views	2027-01-07 06:08:22.846752+00	t	\\x5cadabefd868bb90384f0e48b179df90f97b4a76b8fd496730f3631755c631f89417ceca67d2420f3280dd041bd52089	10006283
\.


--
-- Data for Name: outbox; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.outbox (id, xid, create_time, entries) FROM stdin;
32	864	2027-01-07 06:08:27.956459+00	{"owner":"acme","warehouse":"","sku":"RICE","first":1,"version":1,"event":"da14a26e-3ce5-85b7-9778-9d9adcd948a8","time":1799302107956061,"product":{"fields":{"name":"Rice","unit":"kg","price":null,"currency":"","disabled":false,"whole_units":false},"version":1,"last_event_id":"da14a26e-3ce5-85b7-9778-9d9adcd948a8","last_request_id":"r32","update_time":1799302107956061}}
\.


--
-- Data for Name: past_holds; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.past_holds (owner_id, sku_id, reservation_id) FROM stdin;
acme	TEA	shipped
acme	RICE	cancelled
acme	RICE	expired
\.


--
-- Data for Name: places; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.places (owner_id, warehouse_id, location_id, batch_no, sku_id) FROM stdin;
acme	east	C-1	past	MILK
acme	east	C-1	soon	MILK
acme	east	dock		RICE
acme	east	A-1	B1	TEA
acme	east	A-2	B2	TEA
acme	east	A-1		杯 "1"
acme	east	tote-1	B1	TEA
acme	west	W-1	B1	TEA
\.


--
-- Data for Name: repairs; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.repairs (repair_id, create_time, action, reason, caller, operator_id, owner_ids, warehouse_ids, detail) FROM stdin;
\.


--
-- Data for Name: replicas; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.replicas (replica, step, as_of_time, report_time) FROM stdin;
replica-0	33	2027-01-07 06:08:27.942034+00	2027-01-07 06:08:28.432613+00
\.


--
-- Data for Name: requests; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.requests (commit_no, answer_start, answer_bytes, reuse_count, request_id, owner_id, biz_no, item_nos, versions) FROM stdin;
1	1	171	0	r1	acme		{}	{}
2	1	132	0	r2	acme		{}	{}
3	1	144	0	r3	acme		{}	{}
4	1	237	0	r4	acme	PO-1	{15439255520756,15439255520757,15439255520758,15439255520759}	{1,1,1,1}
5	1	70	0	r5	globex		{10381152161629}	{1}
6	1	70	0	r6	acme		{15439255520758}	{2}
7	1	269	0	r7	acme	SO-1	{15439255520757,15439255520758}	{2,3}
8	1	275	0	r8	acme		{15439255520757,15439255520758}	{3,4}
9	1	179	0	r9	acme	SO-2	{15439255520758}	{5}
10	1	172	0	r10	acme	SO-2	{15439255520758}	{6}
11	1	172	0	r11	acme		{15439255520758}	{7}
12	1	77	0	r12	acme		{15439255520758}	{8}
13	1	219	0	r13	acme	SO-2	{15439255520758}	{9}
14	1	166	0	r14	acme	SO-3	{15439255520758}	{10}
15	1	172	0	r15	acme		{15439255520758}	{11}
16	1	147	0	r16	acme		{15439255520757}	{4}
17	1	162	0	r17	acme		{15439255520757}	{5}
18	1	56	0	r18	acme		{}	{}
19	1	159	0	r19	acme		{15439255520757}	{6}
20	1	186	0	r20	acme		{15439255520759}	{2}
21	1	239	0	r21	acme		{15439255520759}	{3}
22	1	404	0	r22	acme		{}	{}
23	1	72	0	r23	acme		{15439255520757}	{7}
24	1	71	0	r24	acme		{15439255520758}	{12}
25	1	6	0	expiry-01a2eec3-42c6-7648-9853-ebb872e6c06e	acme		{15439255520757}	{8}
26	1	71	0	r25	acme		{15439255520758}	{13}
27	1	72	0	r26	acme		{15439255520757}	{9}
28	1	72	0	r27	acme		{15439255520757}	{10}
29	1	198	0	r28	acme		{15439255520758,13596202101048}	{14,1}
30	1	145	0	r29	acme		{13596202101048}	{2}
31	1	191	0	r30	acme		{15439255520757,14178216684923}	{11,1}
32	1	138	0	r31	acme		{14178216684923}	{2}
33	1	0	0	expiry-01a2eec3-485b-70f3-8afa-1e7253e06fe7	acme		{15439255520756}	{2}
34	1	147	0	r32	acme		{}	{}
\.


--
-- Data for Name: reservations; Type: TABLE DATA; Schema: stockade; Owner: -
--

COPY stockade.reservations (stamp, due_time, owner_id, reservation_id, warehouse_id, biz_no, status, state) FROM stdin;
e4eec182-d4c5-a72e-a07e-fab381fa7217	2122-01-31 11:28:23.250893+00	acme	cart	east	SO-1	active	{"warehouse_id":"east","biz_no":"SO-1","version":2,"expire_time":4799302103250893,"create_time":1799302103211538,"lines":[{"line_id":"1","sku_id":"TEA","wish":{"scope":{},"min_shelf_life":{"secs":86400,"nanos":0}},"allocations":[{"place":["A-1","B1"],"quantity":"4","expire_time":7258118400000000}]},{"line_id":"rice","sku_id":"RICE","allocations":[{"place":["",""],"quantity":"0.5"}]}]}
396290f2-a6c7-0b8d-95b1-f90e56025a45	\N	acme	paid	east	SO-2	active	{"warehouse_id":"east","biz_no":"SO-2","version":5,"create_time":1799302103287159,"lines":[{"line_id":"1","sku_id":"TEA","wish":{"scope":{"batch_no":"B1"}},"allocations":[{"place":["A-1","B1"],"quantity":"4","expire_time":7258118400000000},{"place":["tote-1","B1"],"quantity":"6","expire_time":7258118400000000}],"committed_from":[{"place":["A-1","B1"],"quantity":"2","expire_time":7258118400000000}]}]}
494d8840-2274-df9e-db9f-9bcbc9379eaf	\N	acme	shipped	east	SO-3	committed	{"warehouse_id":"east","biz_no":"SO-3","state":"committed","version":2,"create_time":1799302103450773,"lines":[{"line_id":"1","sku_id":"TEA","committed_from":[{"place":["A-1","B1"],"quantity":"3","expire_time":7258118400000000}]}]}
57b035f2-2277-13e1-8ace-edf0ebc6936e	\N	acme	cancelled	east		released	{"warehouse_id":"east","state":"released","version":2,"create_time":1799302103512202,"lines":[{"line_id":"1","sku_id":"RICE","released":"1"}]}
31faa57c-438b-99a3-1caa-3aef69d0d6dd	\N	acme	never-made			released	{"warehouse_id":"","state":"released","version":1,"create_time":1799302103579075,"lines":[]}
1462b027-1fa5-c884-0d32-687183040d48	\N	acme	partial	east		active	{"warehouse_id":"east","version":2,"policy":"as_available","create_time":1799302103631569,"lines":[{"line_id":"1","sku_id":"杯 \\"1\\"","short":"12"},{"line_id":"2","sku_id":"UNKNOWN","short":"1"}]}
42ec7546-59d7-ebe2-e263-31e964dc853d	\N	acme	expired	east		expired	{"warehouse_id":"east","state":"expired","version":2,"expire_time":1799302103605122,"create_time":1799302103604122,"lines":[{"line_id":"1","sku_id":"RICE","released":"2"}]}
\.


--
-- Name: answers_commit_no_seq; Type: SEQUENCE SET; Schema: stockade; Owner: -
--

SELECT pg_catalog.setval('stockade.answers_commit_no_seq', 34, true);


--
-- Name: outbox_id_seq; Type: SEQUENCE SET; Schema: stockade; Owner: -
--

SELECT pg_catalog.setval('stockade.outbox_id_seq', 32, true);


--
-- Name: repairs_repair_id_seq; Type: SEQUENCE SET; Schema: stockade; Owner: -
--

SELECT pg_catalog.setval('stockade.repairs_repair_id_seq', 1, false);


--
-- Name: answers answers_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.answers
    ADD CONSTRAINT answers_pkey PRIMARY KEY (commit_no);


--
-- Name: delivery delivery_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.delivery
    ADD CONSTRAINT delivery_pkey PRIMARY KEY (only_row);


--
-- Name: documents documents_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (owner_id, kind, warehouse_id, sku_id, id);


--
-- Name: failed_deliveries failed_deliveries_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.failed_deliveries
    ADD CONSTRAINT failed_deliveries_pkey PRIMARY KEY (owner_id, warehouse_id, sku_id);


--
-- Name: feed feed_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.feed
    ADD CONSTRAINT feed_pkey PRIMARY KEY (step);


--
-- Name: items items_item_no_key; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.items
    ADD CONSTRAINT items_item_no_key UNIQUE (item_no);


--
-- Name: items items_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (owner_id, warehouse_id, sku_id);


--
-- Name: ledger ledger_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (item_no, first_version);


--
-- Name: locked_items locked_items_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.locked_items
    ADD CONSTRAINT locked_items_pkey PRIMARY KEY (owner_id, warehouse_id, sku_id);


--
-- Name: migrations migrations_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);


--
-- Name: past_holds past_holds_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.past_holds
    ADD CONSTRAINT past_holds_pkey PRIMARY KEY (owner_id, sku_id, reservation_id);


--
-- Name: places places_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.places
    ADD CONSTRAINT places_pkey PRIMARY KEY (owner_id, warehouse_id, location_id, batch_no, sku_id);


--
-- Name: repairs repairs_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.repairs
    ADD CONSTRAINT repairs_pkey PRIMARY KEY (repair_id);


--
-- Name: replicas replicas_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (replica);


--
-- Name: requests requests_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (request_id, owner_id, reuse_count);


--
-- Name: reservations reservations_pkey; Type: CONSTRAINT; Schema: stockade; Owner: -
--

ALTER TABLE ONLY stockade.reservations
    ADD CONSTRAINT reservations_pkey PRIMARY KEY (owner_id, reservation_id);


--
-- Name: failed_deliveries_by_next_attempt; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX failed_deliveries_by_next_attempt ON stockade.failed_deliveries USING btree (next_attempt_time);


--
-- Name: holds_by_position; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX holds_by_position ON stockade.holds USING btree (stockade.sku_key(owner_id, sku_id), stockade.place_key(warehouse_id, location_id, batch_no), standing, create_time);


--
-- Name: items_by_expiry; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX items_by_expiry ON stockade.items USING btree (next_expire_time) WHERE (next_expire_time IS NOT NULL);


--
-- Name: items_by_sku; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX items_by_sku ON stockade.items USING btree (sku_id);


--
-- Name: outbox_by_xid; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX outbox_by_xid ON stockade.outbox USING btree (xid);


--
-- Name: places_by_batch; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX places_by_batch ON stockade.places USING btree (batch_no) WHERE (batch_no <> ''::text);


--
-- Name: requests_by_biz_no; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX requests_by_biz_no ON stockade.requests USING btree (biz_no, commit_no, answer_start) WHERE (biz_no <> ''::text);


--
-- Name: reservations_by_biz_no; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX reservations_by_biz_no ON stockade.reservations USING btree (biz_no, reservation_id) WHERE (biz_no <> ''::text);


--
-- Name: reservations_by_deadline; Type: INDEX; Schema: stockade; Owner: -
--

CREATE INDEX reservations_by_deadline ON stockade.reservations USING btree (due_time) WHERE (due_time IS NOT NULL);


--
-- Name: ledger append_only; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON stockade.ledger FOR EACH STATEMENT EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: documents by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON stockade.documents FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: holds by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON stockade.holds FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: items by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON stockade.items FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: ledger by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON stockade.ledger FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: locked_items by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON stockade.locked_items FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: past_holds by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON stockade.past_holds FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: places by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON stockade.places FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: requests by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE DELETE OR UPDATE OR TRUNCATE ON stockade.requests FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- Name: reservations by_hand; Type: TRIGGER; Schema: stockade; Owner: -
--

CREATE TRIGGER by_hand BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON stockade.reservations FOR EACH STATEMENT WHEN ((current_setting('stockade.is_service'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION stockade.refuse_by_hand();


--
-- PostgreSQL database dump complete
--


