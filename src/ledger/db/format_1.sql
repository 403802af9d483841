-- Format 1, for SQLite and PostgreSQL alike. Words in braces differ between them.
-- Times are milliseconds since 1970. Amounts are billionths; a call counts as one whole unit.

CREATE TABLE ledger (
    format BIGINT NOT NULL,
    id TEXT NOT NULL,
    pruned_through BIGINT NOT NULL
);

-- Everything that happened. Rows are never changed; old rows of free calls are deleted.
CREATE TABLE journal (
    seq {sequence},
    {entry}
);

-- Calls in flight. Ending one moves it to the journal.
CREATE TABLE holds (
    {entry},
    PRIMARY KEY (call_id)
) {clustered};

-- Only the few rows that a late reply has to find, so that ordinary rows update no index.
CREATE INDEX journal_amendable ON journal (call_id) WHERE (kind <> 'call' OR outcome = 'unknown');

-- Running totals of the journal and the holds. `pruned` is the part of `spent` whose rows are gone.
CREATE TABLE counters (
    budget TEXT NOT NULL,
    measure TEXT NOT NULL,
    subject TEXT NOT NULL,
    ends BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    drawn_at BIGINT NOT NULL,
    currency TEXT,
    spent BIGINT NOT NULL,
    reserved BIGINT NOT NULL,
    pruned BIGINT NOT NULL,
    PRIMARY KEY (budget, measure, subject, ends, starts)
) {clustered};

CREATE INDEX counters_by_end ON counters (budget, measure, ends) WHERE subject <> '';

-- Each budget as it was last used, as JSON.
CREATE TABLE budgets (
    name TEXT PRIMARY KEY,
    definition TEXT NOT NULL
) {clustered};

CREATE TABLE definitions (
    server TEXT PRIMARY KEY,
    tools BIGINT NOT NULL,
    tokens BIGINT NOT NULL
) {clustered};

CREATE TABLE approvals (
    fingerprint TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    state TEXT NOT NULL,
    asked_at BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    label TEXT,
    principal TEXT,
    price BIGINT,
    currency TEXT NOT NULL,
    arguments TEXT NOT NULL
);

CREATE TABLE batches (
    id TEXT PRIMARY KEY,
    principal TEXT,
    expires BIGINT NOT NULL,
    plan TEXT NOT NULL
);

CREATE TABLE batch_items (
    batch TEXT NOT NULL,
    item BIGINT NOT NULL,
    charge BIGINT NOT NULL,
    finished BIGINT NOT NULL,
    PRIMARY KEY (batch, item)
) {clustered};

CREATE TABLE stored_results (
    id TEXT NOT NULL,
    part BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    contents {bytes} NOT NULL,
    PRIMARY KEY (id, part)
);

CREATE INDEX stored_results_by_expiry ON stored_results (expires);
