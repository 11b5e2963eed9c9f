-- The facts: stock, reservations, the ledger and stored answers.
--
-- A record is one row: its key, the columns that constraints and indexes need, and the whole record
-- as JSON in `state`. That is text rather than jsonb because the write path only stores it, and
-- parsing it would slow every write. The views of 0004 spread it into columns.

DO $$ BEGIN
    IF current_setting('server_version_num')::int < 150000 OR getdatabaseencoding() <> 'UTF8' THEN
        RAISE 'Stockade needs PostgreSQL 15 or later, and a database whose encoding is UTF8';
    END IF;
END $$;

-- In ten-thousandths. A domain's check is prepared once a session, and a table's for each statement.
CREATE DOMAIN stockade.quantity AS bigint CHECK (VALUE >= 0);

CREATE DOMAIN stockade.version AS bigint CHECK (VALUE > 0);

CREATE TABLE stockade.items (
    -- It contains the item's number and version.
    last_event_id uuid NOT NULL,
    item_no bigint NOT NULL UNIQUE,
    version stockade.version NOT NULL,
    -- What is on hand is the sum of these three.
    free stockade.quantity NOT NULL,
    reserved stockade.quantity NOT NULL,
    locked stockade.quantity NOT NULL,
    -- When stock that is not locked next expires.
    next_expire_time timestamptz,
    owner_id text COLLATE "C",
    warehouse_id text COLLATE "C",
    sku_id text COLLATE "C",
    state text NOT NULL,
    PRIMARY KEY (owner_id, warehouse_id, sku_id)
-- Spare room in each page, and no index on what a sale changes, keep updates heap-only.
) WITH (fillfactor = 70, toast_tuple_target = 4000);
ALTER TABLE stockade.items ALTER state SET STORAGE EXTERNAL;
CREATE INDEX items_by_sku ON stockade.items (sku_id);
CREATE INDEX items_by_expiry ON stockade.items (next_expire_time) WHERE next_expire_time IS NOT NULL;

-- Finds the items that have locks. A flag in `items` would rewrite all of its indexes at each flip.
CREATE TABLE stockade.locked_items (
    owner_id text COLLATE "C",
    warehouse_id text COLLATE "C",
    sku_id text COLLATE "C",
    PRIMARY KEY (owner_id, warehouse_id, sku_id)
);

-- Finds items by location or batch: one row for each non-empty position that has either.
CREATE TABLE stockade.places (
    owner_id text COLLATE "C",
    warehouse_id text COLLATE "C",
    location_id text COLLATE "C",
    batch_no text COLLATE "C",
    sku_id text COLLATE "C",
    PRIMARY KEY (owner_id, warehouse_id, location_id, batch_no, sku_id)
);
CREATE INDEX places_by_batch ON stockade.places (batch_no) WHERE batch_no <> '';

CREATE TABLE stockade.reservations (
    -- Drawn afresh by each commit that writes the row. Unlike a version, it never repeats after a failover.
    stamp uuid NOT NULL,
    -- The deadline, while the reservation is active.
    due_time timestamptz,
    owner_id text COLLATE "C",
    reservation_id text COLLATE "C",
    warehouse_id text COLLATE "C" NOT NULL,
    biz_no text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (owner_id, reservation_id)
) WITH (fillfactor = 90);
CREATE INDEX reservations_by_biz_no ON stockade.reservations (biz_no, reservation_id) WHERE biz_no <> '';
CREATE INDEX reservations_by_deadline ON stockade.reservations (due_time) WHERE due_time IS NOT NULL;

-- Finds active reservations by SKU and position. Those that one commit makes at one position share
-- a row, so a busy item adds a few rows a commit and not one a reservation.
CREATE TABLE stockade.holds (
    -- When the newest that the row was made with was created.
    create_time timestamptz NOT NULL,
    -- 2: they have a deadline; 1: they have none; 0: they hold none of this SKU.
    standing smallint NOT NULL,
    owner_id text COLLATE "C" NOT NULL,
    sku_id text COLLATE "C" NOT NULL,
    warehouse_id text COLLATE "C" NOT NULL,
    location_id text COLLATE "C" NOT NULL,
    batch_no text COLLATE "C" NOT NULL,
    reservation_ids text[] COLLATE "C" NOT NULL
);
ALTER TABLE stockade.holds REPLICA IDENTITY FULL;

-- The index of holds has hashes in place of ids, because on a busy item every comparison would go
-- through all five texts. A reader checks the ids themselves too, so a collision costs only time.
-- The owner is the upper half of this key, so all of an owner's holds are one range.
CREATE FUNCTION stockade.sku_key(owner text, sku text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN (hashtext(owner COLLATE "C")::bigint << 32) + (hashtext(sku COLLATE "C")::bigint & 4294967295);
CREATE FUNCTION stockade.place_key(warehouse text, location text, batch text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(warehouse COLLATE "C", hashtextextended(location COLLATE "C", hashtextextended(batch COLLATE "C", 1)));
-- Read backwards, this is the order of eviction.
CREATE INDEX holds_by_position ON stockade.holds
    (stockade.sku_key(owner_id, sku_id), stockade.place_key(warehouse_id, location_id, batch_no), standing, create_time);

-- An owner's holds of one SKU, or of all if `sku` is NULL. The planner inlines this.
CREATE FUNCTION stockade.holds_of(owner text, sku text) RETURNS SETOF stockade.holds LANGUAGE sql STABLE AS $$
    SELECT * FROM stockade.holds
    WHERE stockade.sku_key(owner_id, sku_id) = stockade.sku_key($1, $2) AND (owner_id, sku_id) = ($1, $2)
    UNION ALL
    SELECT * FROM stockade.holds
    WHERE $2 IS NULL AND owner_id = $1 AND stockade.sku_key(owner_id, sku_id)
          BETWEEN stockade.sku_key($1, '') & -4294967296 AND stockade.sku_key($1, '') | 4294967295
$$;

-- Finds closed reservations by SKU.
CREATE TABLE stockade.past_holds (
    owner_id text COLLATE "C",
    sku_id text COLLATE "C",
    reservation_id text COLLATE "C",
    PRIMARY KEY (owner_id, sku_id, reservation_id)
);

-- The records that are only ever found by their key. The parts that a kind does not use are ''.
CREATE TABLE stockade.documents (
    stamp uuid NOT NULL,
    kind text COLLATE "C" CHECK (kind IN ('batch', 'lock', 'product', 'transfer')),
    owner_id text COLLATE "C",
    warehouse_id text COLLATE "C",
    sku_id text COLLATE "C",
    id text COLLATE "C",
    state text NOT NULL,
    PRIMARY KEY (owner_id, kind, warehouse_id, sku_id, id)
);

-- The changes, never altered. A row is a run: consecutive versions of one item, from one commit.
-- An event id contains the item's number and version, so the primary key finds it.
CREATE TABLE stockade.ledger (
    item_no bigint,
    first_version bigint,
    last_version bigint NOT NULL,
    -- Of the last version.
    create_time timestamptz NOT NULL,
    owner_id text COLLATE "C" NOT NULL,
    warehouse_id text COLLATE "C" NOT NULL,
    sku_id text COLLATE "C" NOT NULL,
    -- One JSON object a line.
    changes text NOT NULL,
    PRIMARY KEY (item_no, first_version)
) WITH (toast_tuple_target = 8160);

-- The runs that hold any of an item's versions from `first` to `last`. The planner inlines this.
CREATE FUNCTION stockade.runs(item bigint, first bigint, last bigint) RETURNS SETOF stockade.ledger
LANGUAGE sql STABLE AS $$
    SELECT * FROM stockade.ledger
    WHERE item_no = $1 AND last_version >= $2 AND first_version <= $3 AND first_version >= coalesce(
        (SELECT first_version FROM stockade.ledger WHERE item_no = $1 AND first_version <= $2
         ORDER BY first_version DESC LIMIT 1), 0)
$$;

-- The first answers to one commit's writes, until they are past their retention.
CREATE TABLE stockade.answers (
    -- Drawn while the commit holds its items' locks, so it orders each item's changes.
    commit_no bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    create_time timestamptz NOT NULL DEFAULT now(),
    -- The requests that changed no item, and so have no reason to outlast their answers.
    idle_owner_ids text[] NOT NULL,
    idle_request_ids text[] NOT NULL,
    -- Encoded, one after another. They are stored uncompressed, so one can be read without the rest.
    bodies bytea NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE stockade.answers ALTER bodies SET STORAGE EXTERNAL,
    ALTER idle_owner_ids SET STORAGE EXTERNAL, ALTER idle_request_ids SET STORAGE EXTERNAL;

-- One row a write. Its key is what makes a retry harmless, and it finds the write's answer and changes.
CREATE TABLE stockade.requests (
    commit_no bigint NOT NULL,
    -- Where its answer lies in that commit's `bodies`, from 1. They lie in the order of deciding.
    answer_start int NOT NULL,
    answer_bytes int NOT NULL,
    -- How often the id had been used before, each time after its answer was gone.
    reuse_count int,
    request_id text COLLATE "C",
    owner_id text COLLATE "C",
    biz_no text COLLATE "C" NOT NULL,
    -- An element of each for every change.
    item_nos bigint[] NOT NULL,
    versions bigint[] NOT NULL,
    PRIMARY KEY (request_id, owner_id, reuse_count)
);
CREATE INDEX requests_by_biz_no ON stockade.requests (biz_no, commit_no, answer_start) WHERE biz_no <> '';

-- A change made around the service would skip the version, the ledger and the caches.
CREATE FUNCTION stockade.refuse_by_hand() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'stockade.% may not be changed by hand', TG_TABLE_NAME
        USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'The version, the ledger and the caches would not follow, and the ledger is append-only.',
            HINT = 'Correct stock with AdjustStock or CountStock, or with the `stockade stock` command.';
END $$;

DO $$
DECLARE
    guarded text;
    by_hand constant text := $when$ WHEN (current_setting('stockade.is_service', true) IS DISTINCT FROM 'on') $when$;
BEGIN
    FOREACH guarded IN ARRAY '{items, locked_items, places, reservations, holds, past_holds, documents, ledger}'::text[] LOOP
        EXECUTE format(
            'CREATE TRIGGER by_hand BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON stockade.%I
             FOR EACH STATEMENT %s EXECUTE FUNCTION stockade.refuse_by_hand()', guarded, by_hand);
    END LOOP;
END $$;

-- Its rows are the ledger's index.
CREATE TRIGGER by_hand BEFORE UPDATE OR DELETE OR TRUNCATE ON stockade.requests FOR EACH STATEMENT
WHEN (current_setting('stockade.is_service', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION stockade.refuse_by_hand();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON stockade.ledger
FOR EACH STATEMENT EXECUTE FUNCTION stockade.refuse_by_hand();
