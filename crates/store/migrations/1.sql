-- The tables of format 1, which is released and so never changes. src/migration.rs lists what later
-- formats change.
--
-- Times are milliseconds since 1970. Every index is declared UNIQUE, over enough columns to be so,
-- because that is the one form that all three databases take inside CREATE TABLE.

CREATE TABLE IF NOT EXISTS rushgate_inventories (
    id BIGINT NOT NULL PRIMARY KEY,
    name {name} NOT NULL,
    version BIGINT NOT NULL DEFAULT 0,
    batch BIGINT NOT NULL DEFAULT 0,
    stock BIGINT,
    held BIGINT NOT NULL DEFAULT 0,
    sold BIGINT NOT NULL DEFAULT 0,
    withdrawn BIGINT NOT NULL DEFAULT 0,
    orders BIGINT NOT NULL DEFAULT 0,
    -- The highest per_buyer under which anything was sold.
    buyer_limit BIGINT NOT NULL DEFAULT 0,
    next_expiry BIGINT,
    definition {data},
    UNIQUE (name),
    UNIQUE (next_expiry, id),
    CONSTRAINT rushgate_never_oversold CHECK (held + sold + withdrawn <= stock)
){clustered};

-- SQLite keeps these rows in the order of their arrival. Clustered, each inventory's would fill and split
-- pages of their own.
CREATE TABLE IF NOT EXISTS rushgate_orders (
    inventory BIGINT NOT NULL,
    serial INTEGER NOT NULL,
    id {hash} NOT NULL,
    buyer {name} NOT NULL,
    buyer_print {hash} NOT NULL,
    nth INTEGER NOT NULL DEFAULT 1,
    key_print {hash},
    status VARCHAR(9) NOT NULL DEFAULT 'confirmed',
    quantity INTEGER NOT NULL DEFAULT 1,
    withdrawn INTEGER,
    price BIGINT,
    currency VARCHAR(3),
    created_at BIGINT NOT NULL,
    changed_at BIGINT,
    expires_at BIGINT,
    reference {name},
    rehearsal INTEGER,
    -- JSON: the journey, the tickets and the earlier stages.
    details {data},
    -- Buyers come in no order, so one index over all of them would make each new order rewrite a page
    -- of its own. With the index in shelves of 1,024 orders, a batch touches the few pages of the last
    -- shelf, and a search by buyer looks once on each.
    shelf INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (inventory, serial),
    CONSTRAINT rushgate_buyers UNIQUE (shelf, buyer_print, inventory, nth)
){table};

CREATE TABLE IF NOT EXISTS rushgate_payments (
    -- References come in no order either. Their shelves fill in the order of payment.
    shelf INTEGER NOT NULL,
    reference_print {hash} NOT NULL,
    inventory BIGINT NOT NULL,
    serial INTEGER NOT NULL,
    PRIMARY KEY (shelf, reference_print, inventory, serial)
){clustered};

CREATE TABLE IF NOT EXISTS rushgate_changes (
    inventory BIGINT NOT NULL,
    version BIGINT NOT NULL,
    batch BIGINT NOT NULL,
    parent BIGINT NOT NULL,
    made_at BIGINT NOT NULL,
    effects {data} NOT NULL,
    PRIMARY KEY (inventory, version)
){table};

-- One row for each transaction. It gets its place in the feed after it has committed.
CREATE TABLE IF NOT EXISTS rushgate_journal (
    id {counter} PRIMARY KEY,
    place BIGINT,
    batch BIGINT NOT NULL,
    made_at BIGINT NOT NULL,
    changes {data} NOT NULL,
    UNIQUE (place, id)
){table};

CREATE TABLE IF NOT EXISTS rushgate_feed (
    id INTEGER NOT NULL PRIMARY KEY,
    place BIGINT NOT NULL,
    batch BIGINT NOT NULL,
    pruned BIGINT NOT NULL
){table};

CREATE TABLE IF NOT EXISTS rushgate_trains (
    code {name} NOT NULL PRIMARY KEY,
    stamp BIGINT NOT NULL,
    definition {data} NOT NULL,
    UNIQUE (stamp, code)
){table};

-- Its stamp changes with any train.
CREATE TABLE IF NOT EXISTS rushgate_catalog (
    id INTEGER NOT NULL PRIMARY KEY,
    stamp BIGINT NOT NULL
){table};

-- Which trains each recent edit changed, so that other nodes need not compare them all.
CREATE TABLE IF NOT EXISTS rushgate_edits (
    id {counter} PRIMARY KEY,
    stamp BIGINT NOT NULL,
    made_at BIGINT NOT NULL,
    codes {data} NOT NULL,
    UNIQUE (stamp),
    UNIQUE (made_at, id)
){table};

CREATE TABLE IF NOT EXISTS rushgate_webhooks (
    id {name} NOT NULL PRIMARY KEY,
    settings {data} NOT NULL,
    place BIGINT NOT NULL,
    batch BIGINT NOT NULL,
    item BIGINT NOT NULL,
    claimed_by BIGINT NOT NULL,
    claimed_until BIGINT NOT NULL
){table};

CREATE TABLE IF NOT EXISTS rushgate_deliveries (
    id {counter} PRIMARY KEY,
    webhook {name} NOT NULL,
    order_id {hash} NOT NULL,
    revision INTEGER NOT NULL,
    event_type VARCHAR(32) NOT NULL,
    made_at BIGINT NOT NULL,
    state VARCHAR(9) NOT NULL,
    attempts INTEGER NOT NULL,
    next_at BIGINT,
    last_at BIGINT,
    last_result {name},
    UNIQUE (webhook, next_at, id),
    UNIQUE (webhook, id),
    UNIQUE (made_at, id)
){table};

-- What each running node last said of itself, for the console.
CREATE TABLE IF NOT EXISTS rushgate_nodes (
    id BIGINT NOT NULL PRIMARY KEY,
    made_at BIGINT NOT NULL,
    report {data} NOT NULL
){table};

CREATE TABLE IF NOT EXISTS rushgate_control (
    id INTEGER NOT NULL PRIMARY KEY,
    format INTEGER NOT NULL,
    secret {hash} NOT NULL,
    heartbeat BIGINT NOT NULL,
    grace_until BIGINT NOT NULL
){table};
