-- The outbox, the feed that the relay makes of it, and the state of delivery to the caches.

-- One row a commit. `entries` has one JSON object a line, each naming an item or product and its
-- new versions; content stays in the ledger.
CREATE TABLE stockade.outbox (
    -- Drawn while the commit holds its items' locks, so it orders each item's versions.
    id bigint GENERATED ALWAYS AS IDENTITY,
    xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    create_time timestamptz NOT NULL DEFAULT clock_timestamp(),
    entries text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);
ALTER TABLE stockade.outbox ALTER entries SET STORAGE EXTERNAL;
CREATE INDEX outbox_by_xid ON stockade.outbox (xid);

CREATE FUNCTION stockade.publish(new_entries text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stockade.outbox (entries) VALUES (new_entries);
END $$;

-- Commits, numbered without gaps. A point in the feed is (step, stamp): after a restore or a
-- failover the numbers are used again, and the stamps are not.
CREATE TABLE stockade.feed (
    step bigint PRIMARY KEY,
    stamp timestamptz NOT NULL,
    -- Every write acknowledged before this time is in this step or an earlier one.
    complete_time timestamptz NOT NULL,
    -- Names one unbroken history. Cache entries count only within their generation.
    generation bigint NOT NULL,
    -- Which run of which server made the step.
    server text NOT NULL,
    -- What this snapshot sees of the outbox is in this step or an earlier one. NULL if not known.
    horizon pg_snapshot,
    entries text NOT NULL
);
ALTER TABLE stockade.feed ALTER entries SET STORAGE EXTERNAL;
-- No replica ever follows generation -1: the first relay replaces it.
INSERT INTO stockade.feed VALUES (1, now(), now(), -1, '', NULL, '');

-- The outbox rows that `horizon` does not see. Asking by transaction id passes over the dead rows
-- that a long snapshot, such as pg_dump's, keeps from being vacuumed.
CREATE FUNCTION stockade.undrained(horizon pg_snapshot)
RETURNS TABLE (row_id tid, id bigint, create_time timestamptz, bytes int) LANGUAGE sql STABLE AS $$
    SELECT ctid, id, create_time, octet_length(entries) FROM stockade.outbox
    WHERE xid >= coalesce(pg_snapshot_xmax($1), '0')
    UNION ALL
    SELECT ctid, id, create_time, octet_length(entries) FROM stockade.outbox
    WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip($1)))
$$;

-- Moves the outbox into the feed and says where the feed's head is. There is no leader: every
-- replica calls this, in autocommit, and whoever gets the advisory lock does the work. With nothing
-- to move, it writes nothing.
--
-- A new generation starts when the server or the table is not the one that made the last step, as
-- after a restart, failover or restore, or when a follower finds that `broken_generation` lost steps.
CREATE FUNCTION stockade.relay(
    broken_generation bigint DEFAULT NULL,
    OUT step bigint, OUT stamp timestamptz, OUT generation bigint,
    OUT complete_time timestamptz, OUT oldest_waiting timestamptz, OUT server_time timestamptz
) LANGUAGE plpgsql AS $$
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

-- The one row of what replicas share: the Redis writer's cursor and lease, and the incident controls.
CREATE TABLE stockade.delivery (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Everything up to this step is in Redis or in failed_deliveries.
    step bigint NOT NULL DEFAULT 1,
    holder text NOT NULL DEFAULT '',
    lease_end timestamptz NOT NULL DEFAULT '-infinity',
    -- An encoded inventory.v1.CacheControls.
    controls bytea NOT NULL DEFAULT ''
);
INSERT INTO stockade.delivery DEFAULT VALUES;

-- Keys that Redis would not take. A product's warehouse_id is ''.
CREATE TABLE stockade.failed_deliveries (
    owner_id text COLLATE "C",
    warehouse_id text COLLATE "C",
    sku_id text COLLATE "C",
    version bigint NOT NULL,
    event_id uuid NOT NULL,
    attempts int NOT NULL,
    last_error text NOT NULL,
    create_time timestamptz NOT NULL DEFAULT now(),
    -- NULL for a dead letter.
    next_attempt_time timestamptz,
    PRIMARY KEY (owner_id, warehouse_id, sku_id)
);
CREATE INDEX failed_deliveries_by_next_attempt ON stockade.failed_deliveries (next_attempt_time);

-- How far each replica has followed the feed.
CREATE TABLE stockade.replicas (
    replica text PRIMARY KEY,
    step bigint NOT NULL,
    as_of_time timestamptz NOT NULL,
    report_time timestamptz NOT NULL
) WITH (fillfactor = 50);

-- Operators' actions on the caches, and the reconciler's findings.
CREATE TABLE stockade.repairs (
    repair_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    create_time timestamptz NOT NULL DEFAULT now(),
    action text NOT NULL,
    reason text NOT NULL,
    caller text NOT NULL,
    operator_id text NOT NULL,
    -- What it may concern; NULL for all. Only a caller with access to all of that is shown it.
    owner_ids text[],
    warehouse_ids text[],
    -- The rest, as an encoded inventory.v1.Repair.
    detail bytea NOT NULL
);
