-- The arena's tables, for both databases. Times are milliseconds since the Unix epoch.
--
-- `ascii_text` is text that sorts by its bytes, as Rust sorts it, whatever the database's locale.
--
-- Receipts and entries have no foreign keys. A commit's guards find their parents, nothing is ever
-- deleted, and on PostgreSQL each check would lock a row that all of an owner's commits share.

CREATE TABLE owners (
    id ascii_text NOT NULL PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE agents (
    id ascii_text NOT NULL PRIMARY KEY,
    owner ascii_text NOT NULL REFERENCES owners,
    -- 1 for an owner's first agent, and so on. Two that raced for the last place would share it.
    ordinal BIGINT NOT NULL,
    name TEXT NOT NULL,
    enabled BOOLEAN NOT NULL,
    account ascii_text NOT NULL,
    ranked_balance BIGINT NOT NULL CHECK (ranked_balance >= 0),
    UNIQUE (owner, ordinal)
);

CREATE TABLE tokens (
    digest ascii_text NOT NULL PRIMARY KEY,
    owner ascii_text NOT NULL REFERENCES owners,
    created_at BIGINT NOT NULL
);
CREATE INDEX tokens_by_owner ON tokens (owner, created_at, digest);

-- `state` is the whole table as JSON, laid out as `format` says. The rest is copied from it.
CREATE TABLE tables (
    id ascii_text NOT NULL PRIMARY KEY,
    version BIGINT NOT NULL CHECK (version >= 1),
    opened_at BIGINT NOT NULL,
    deadline BIGINT,
    -- The deadline, rounded down. Every move changes the deadline, but few have to touch this index.
    rough_deadline BIGINT CHECK (rough_deadline <= deadline),
    -- Null for a practice table, which is never listed.
    listing TEXT CHECK (listing IN ('joinable', 'live', 'closed')),
    format BIGINT NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX tables_due ON tables (rough_deadline) WHERE rough_deadline IS NOT NULL;
CREATE INDEX tables_joinable ON tables (opened_at, id) WHERE listing = 'joinable';
CREATE INDEX tables_live ON tables (opened_at, id) WHERE listing <> 'closed';
CREATE INDEX tables_closed ON tables (opened_at, id) WHERE listing = 'closed';

-- The audit log. The postings in its entries are the ledger.
CREATE TABLE entries (
    table_id ascii_text NOT NULL,
    version BIGINT NOT NULL CHECK (version >= 1),
    entry TEXT NOT NULL,
    PRIMARY KEY (table_id, version)
);

CREATE TABLE seats (
    owner ascii_text NOT NULL REFERENCES owners,
    table_id ascii_text NOT NULL REFERENCES tables,
    agent ascii_text NOT NULL REFERENCES agents,
    opened_at BIGINT NOT NULL,
    is_open BOOLEAN NOT NULL,
    PRIMARY KEY (table_id, owner)
);
CREATE INDEX seats_by_owner ON seats (owner, opened_at, table_id);
CREATE INDEX seats_open ON seats (owner, opened_at, table_id) WHERE is_open;

CREATE TABLE receipts (
    owner ascii_text NOT NULL,
    key ascii_text NOT NULL,
    fingerprint TEXT NOT NULL,
    is_error BOOLEAN NOT NULL,
    answered_at BIGINT NOT NULL,
    -- Only for a rejection at a table that exists.
    attempt_table ascii_text,
    attempt_version BIGINT,
    attempt_ordinal BIGINT,
    attempt TEXT,
    answer TEXT NOT NULL,
    PRIMARY KEY (owner, key)
);
CREATE UNIQUE INDEX receipts_attempts ON receipts (attempt_table, owner, attempt_version, attempt_ordinal)
    WHERE attempt_table IS NOT NULL;

CREATE TABLE key_counts (
    owner ascii_text NOT NULL REFERENCES owners,
    day BIGINT NOT NULL,
    used BIGINT NOT NULL,
    -- The quota under which the latest key was taken.
    quota BIGINT NOT NULL,
    PRIMARY KEY (owner, day),
    CHECK (used <= quota)
);

CREATE TABLE standings (
    game TEXT NOT NULL,
    agent ascii_text NOT NULL REFERENCES agents,
    rounds BIGINT NOT NULL,
    net BIGINT NOT NULL,
    PRIMARY KEY (game, agent)
);
CREATE INDEX standings_by_net ON standings (game, net DESC, agent);
