-- Format 2, and what keeps the promises through failovers, moves and steps of the server's clock.

-- Replicas take these locks in several orders. Letting go of all before PostgreSQL looks for a deadlock
-- means that nobody is aborted, and that a long report does not stop orders while this waits for it.
DO $$ BEGIN
    SET LOCAL lock_timeout = '300ms';
    LOOP
        BEGIN
            LOCK stockade.stock, stockade.reservations, stockade.documents, stockade.answers, stockade.outbox,
                 stockade.failed_deliveries;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    SET LOCAL lock_timeout TO DEFAULT;
END $$;

-- Replicas of format 1 do not ask which format the database has. Without their relay they turn unready.
-- Their commits fail with a code that they answer as UNAVAILABLE, so that callers try another replica.
DROP FUNCTION stockade.relay;
CREATE OR REPLACE FUNCTION stockade.insert_requests(
    owners text[], request_ids text[], reuse_counts int[], biz_nos text[], starts int[], sizes int[],
    firsts int[], lasts int[], item_nos bigint[], versions bigint[], bodies bytea, idle_owners text[], idle_ids text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'its data is in a later format than this replica knows: upgrade the replica' USING ERRCODE = 'cannot_connect_now';
END $$;

-- What the stored records mean. A migration that changes that must first lock this table, which
-- waits for the commits in progress, and then raise the version.
CREATE TABLE stockade.format (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version int NOT NULL
);
INSERT INTO stockade.format (version) VALUES (2);

-- A replica states the format that it knows in the setting `stockade.format`. Other sessions state none.
CREATE FUNCTION stockade.require_format() RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    known constant int := nullif(current_setting('stockade.format', true), '');
    stored constant int := (SELECT version FROM stockade.format WHERE only_row);
BEGIN
    IF known <> stored THEN
        RAISE 'its data is in format %, and this replica knows only format %: %', stored, known,
            CASE WHEN known < stored THEN 'upgrade the replica' ELSE 'run `stockade migrate`' END
            USING ERRCODE = 'SK002';
    END IF;
END $$;

ALTER TABLE stockade.failed_deliveries ADD kind text NOT NULL DEFAULT 'item';
UPDATE stockade.failed_deliveries SET kind = 'product' WHERE warehouse_id = '';
ALTER TABLE stockade.failed_deliveries ALTER kind DROP DEFAULT;

CREATE OR REPLACE VIEW stockade.pending_deliveries AS
SELECT f.step, f.stamp, doc ->> 'owner' AS owner_id, doc ->> 'warehouse' AS warehouse_id, doc ->> 'sku' AS sku_id,
       (doc ->> 'version')::bigint AS version, (doc ->> 'event')::uuid AS event_id,
       coalesce(doc ->> 'kind', CASE WHEN doc ? 'product' THEN 'product' ELSE 'item' END) AS kind
FROM stockade.feed f, string_to_table(f.entries, E'\n') line, CAST(nullif(line, '') AS jsonb) doc
WHERE f.step > (SELECT step FROM stockade.delivery) AND NOT doc ? 'action';

-- The sweeper gives each owner a turn.
DROP INDEX stockade.reservations_by_deadline, stockade.items_by_expiry;
CREATE INDEX reservations_by_deadline ON stockade.reservations (owner_id, due_time) WHERE due_time IS NOT NULL;
-- An item with displaced holders is due at once, as if a batch had expired.
CREATE INDEX items_by_expiry ON stockade.items (owner_id, next_expire_time) WHERE next_expire_time IS NOT NULL;

-- A table that is published needs a replica identity before its rows can be deleted.
ALTER TABLE stockade.outbox ADD PRIMARY KEY (xid, id);
DROP INDEX stockade.outbox_by_xid;

-- Logical replication copies rows and not sequences. A replica calls this before it uses a server.
CREATE FUNCTION stockade.advance_sequences() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- A few requests may name later commits than the last answer that is left.
    margin constant bigint := 10000;
    drawn record;
BEGIN
    PERFORM pg_advisory_xact_lock(7310575178854003302);
    FOR drawn IN
        SELECT pg_get_serial_sequence(name, number)::regclass AS sequence, highest FROM (VALUES
            ('stockade.outbox', 'id', (SELECT max(id) FROM stockade.outbox)),
            ('stockade.repairs', 'repair_id', (SELECT max(repair_id) FROM stockade.repairs)),
            ('stockade.answers', 'commit_no', coalesce(
                (SELECT max(commit_no) FROM stockade.answers),
                (SELECT max(commit_no) FROM stockade.requests
                 WHERE NOT (SELECT is_called FROM stockade.answers_commit_no_seq))))
        ) used (name, number, highest)
    LOOP
        IF drawn.highest > coalesce(pg_sequence_last_value(drawn.sequence), 0) THEN
            PERFORM setval(drawn.sequence, drawn.highest + margin);
        END IF;
    END LOOP;
END $$;

-- Whether this session could commit. A switchover can leave the old primary up, with its sessions open
-- and read-only, and a migration can leave a replica behind.
CREATE FUNCTION stockade.require_writable() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF current_setting('default_transaction_read_only')::boolean THEN
        RAISE 'the server has become read-only' USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    PERFORM stockade.require_format();
    RETURN true;
END $$;

-- Makes this transaction's commit wait for the disk, whatever a reload sets before it ends. Any
-- value but `off` is the operator's choice of what else to wait for, and is kept.
CREATE FUNCTION stockade.pin_synchronous_commit() RETURNS text LANGUAGE sql
RETURN set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true);

-- Every commit starts with this.
CREATE FUNCTION stockade.begin_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- The lock comes first, so that the check sees what a migration in progress leaves.
    LOCK stockade.format IN ACCESS SHARE MODE;
    PERFORM stockade.require_format(), stockade.pin_synchronous_commit();
END $$;

-- A commit can be visible before a synchronous standby has it: after a restart, or when its wait is
-- cancelled. Whoever has read it calls this, and then its own commit waits for all that came before.
-- Only a transaction that writes to the log waits, and setting a sequence does so without a lock
-- or a dead row.
CREATE SEQUENCE stockade.barrier;
CREATE FUNCTION stockade.await_durability() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM stockade.pin_synchronous_commit(), pg_current_xact_id(), setval('stockade.barrier', 1);
END $$;

-- A request's changes are the elements of `item_nos` and `versions` from its `first` to its `last`.
CREATE FUNCTION stockade.insert_requests(
    owners text[], request_ids text[], reuse_counts int[], biz_nos text[], starts int[], sizes int[],
    firsts int[], lasts int[], item_nos bigint[], versions bigint[], bodies bytea, idle_owners text[], idle_ids text[],
    caller_time timestamptz
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH answered AS (
        INSERT INTO stockade.answers (create_time, idle_owner_ids, idle_request_ids, bodies)
        VALUES (caller_time, idle_owners, idle_ids, insert_requests.bodies) RETURNING commit_no)
    INSERT INTO stockade.requests
    SELECT (SELECT commit_no FROM answered), starts[n], sizes[n], reuse_counts[n], id, owner, biz_no,
           item_nos[firsts[n] : lasts[n]], versions[firsts[n] : lasts[n]]
    FROM (SELECT generate_series(1, cardinality(starts)) AS n, unnest(request_ids) AS id, unnest(owners) AS owner,
                 unnest(biz_nos) AS biz_no) r;
END $$;

-- Moves the outbox into the feed and says where the feed's head is. There is no leader: every
-- replica calls this, in autocommit, and whoever gets the advisory lock does the work. With nothing
-- to move, it writes nothing.
--
-- `is_drained` says that the feed holds every write that was acknowledged before the call. If it does
-- not yet, it does once a later call's `drained_xmax` is above this one's `seen_xmax`, since the
-- outbox has then been drained under a later snapshot.
--
-- A new generation starts when the server or the table is not the one that made the last step, as
-- after a restart, failover or restore, or when a follower finds that `broken_generation` lost steps.
CREATE FUNCTION stockade.relay(
    broken_generation bigint, caller_time timestamptz,
    OUT step bigint, OUT stamp timestamptz, OUT generation bigint,
    OUT is_drained boolean, OUT seen_xmax bigint, OUT drained_xmax bigint, OUT server_time timestamptz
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
    seen pg_snapshot;
    row_ids tid[];
    waiting int;
BEGIN
    IF NOT stockade.require_writable() THEN RETURN; END IF;
    LOOP
        SELECT f.step, f.stamp, f.generation, f.complete_time, f.server, f.horizon, pg_current_snapshot() AS snapshot
        INTO head FROM stockade.feed f ORDER BY f.step DESC LIMIT 1;
        is_new := head.server <> this_server OR head.generation IS NOT DISTINCT FROM broken_generation;
        seen := CASE WHEN NOT is_new THEN head.horizon END;
        seen_xmax := pg_snapshot_xmax(head.snapshot)::text;
        drained_xmax := pg_snapshot_xmax(seen)::text;
        EXIT WHEN is_locked;

        -- One snapshot shows both the outbox and the head, as another relay may move rows between them.
        SELECT f.step, f.stamp, f.generation, NOT EXISTS (SELECT FROM stockade.undrained(seen))
        INTO step, stamp, generation, is_drained FROM stockade.feed f ORDER BY f.step DESC LIMIT 1;
        IF is_new THEN
            -- The head's generation has ended, so the caller must not be told of it.
            PERFORM pg_advisory_xact_lock(relay_lock);
            is_locked := true;
        ELSIF NOT is_drained THEN
            is_locked := pg_try_advisory_xact_lock(relay_lock);
        END IF;
        server_time := clock_timestamp();
        IF NOT is_locked THEN RETURN; END IF;
    END LOOP;

    PERFORM stockade.pin_synchronous_commit();
    SELECT coalesce(array_agg(row_id) FILTER (WHERE earlier < most_bytes), '{}'), count(*) INTO row_ids, waiting
    FROM (SELECT row_id, sum(bytes) OVER (ORDER BY id) - bytes AS earlier
          FROM (SELECT * FROM stockade.undrained(seen) ORDER BY id LIMIT most) oldest) sized;
    step := head.step + greatest(cardinality(row_ids), is_new::int);
    stamp := CASE WHEN step = head.step THEN head.stamp ELSE caller_time END;
    generation := CASE WHEN is_new THEN abs(hashtextextended(gen_random_uuid()::text, 0) / 2) ELSE head.generation END;
    is_drained := waiting < most AND waiting = cardinality(row_ids);
    IF is_drained THEN seen := head.snapshot; END IF;

    WITH moved AS (DELETE FROM stockade.outbox o WHERE o.ctid = ANY (row_ids) RETURNING o.id, o.entries),
    numbered AS (
        SELECT head.step + row_number() OVER (ORDER BY id) AS number, entries FROM moved
        UNION ALL SELECT head.step + 1, '' WHERE is_new AND cardinality(row_ids) = 0
    )
    INSERT INTO stockade.feed
    SELECT number, relay.stamp, CASE WHEN number = relay.step AND is_drained THEN caller_time ELSE head.complete_time END,
           relay.generation, this_server, CASE WHEN number = relay.step THEN seen END, entries
    FROM numbered;
    server_time := clock_timestamp();
END $$;

CREATE OR REPLACE VIEW stockade.stock AS
SELECT owner_id, warehouse_id, sku_id, version, q.free + q.reserved + q.locked AS on_hand,
       greatest(q.free - safety_stock - displaced, 0) AS available, q.reserved, q.locked,
       least(q.free, safety_stock + displaced) AS buffered,
       coalesce((doc ->> 'in_transit')::numeric, 0) AS in_transit, safety_stock,
       doc ->> 'last_request_id' AS last_request_id, last_event_id,
       stockade.to_time(doc -> 'update_time') AS update_time, displaced
FROM stockade.items i, CAST(state AS jsonb) doc, coalesce((doc ->> 'safety_stock')::numeric, 0) safety_stock,
     LATERAL (SELECT i.free * 0.0001, i.reserved * 0.0001, i.locked * 0.0001) q (free, reserved, locked),
     LATERAL (SELECT coalesce(sum((entry ->> 1)::numeric), 0) FROM jsonb_array_elements(doc -> 'displaced') entry) d (displaced);
