-- What a team builds without Stockade: balances, a journal that makes retries safe, and an outbox
-- for a cache. It keeps no reservations and no answers. psql sets :skus.
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS plain CASCADE;
CREATE SCHEMA plain;

CREATE TABLE plain.balance (
    owner_id     bigint,
    warehouse_id bigint,
    location_id  bigint,
    sku_id       bigint,
    batch_no     text,
    on_hand      numeric(18, 4) NOT NULL,
    free         numeric(18, 4) NOT NULL,
    held         numeric(18, 4) NOT NULL,
    version      bigint NOT NULL,
    request_id   text,
    biz_no       text,
    change_time  timestamptz NOT NULL,
    PRIMARY KEY (owner_id, warehouse_id, location_id, sku_id, batch_no)
);
CREATE INDEX balance_by_time ON plain.balance (change_time);

CREATE TABLE plain.journal (
    entry_id     bigserial PRIMARY KEY,
    request_id   text NOT NULL UNIQUE,
    biz_no       text NOT NULL,
    warehouse_id bigint NOT NULL,
    sku_id       bigint NOT NULL,
    quantity     numeric(18, 4) NOT NULL,
    free_after   numeric(18, 4) NOT NULL,
    version      bigint NOT NULL,
    create_time  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX journal_by_item ON plain.journal (warehouse_id, sku_id, create_time);

CREATE TABLE plain.outbox (
    event_id    bigserial PRIMARY KEY,
    cache_key   text NOT NULL,
    version     bigint NOT NULL,
    body        jsonb NOT NULL,
    state       text NOT NULL DEFAULT 'new',
    retry_time  timestamptz,
    create_time timestamptz NOT NULL DEFAULT now(),
    UNIQUE (cache_key, version)
);
CREATE INDEX outbox_to_send ON plain.outbox (state, retry_time);

INSERT INTO plain.balance
SELECT 1, 1, 1, sku, '', 1000000000, 1000000000, 0, 1, NULL, NULL, now()
FROM generate_series(1, :skus) AS sku;
ANALYZE plain.balance;
