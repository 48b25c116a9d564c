-- The tables of format 1. The later files change them.

CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- Gapless. It holds no content, so that content can be erased. The rows of a commit share one
-- time, and times never fall.
CREATE TABLE log (
    sequence INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL
);

-- The current version of each entity and edge. An edge has no name and no parent.
CREATE TABLE entities (
    id TEXT PRIMARY KEY,
    type TEXT NOT NULL,
    full_name TEXT,
    parent_id TEXT,
    deleted BOOLEAN NOT NULL,
    version INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    updated_by TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    last_word TEXT,
    -- A checksum of the full name without its letter case.
    folded INTEGER,
    document BLOB NOT NULL
);
CREATE UNIQUE INDEX entities_by_name ON entities (full_name, type) WHERE full_name IS NOT NULL;
CREATE INDEX entities_by_type ON entities (type, full_name, deleted) WHERE full_name IS NOT NULL;
CREATE INDEX entities_by_parent ON entities (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX entities_by_last_word ON entities (last_word, folded) WHERE last_word IS NOT NULL;

-- The versions before the current one.
CREATE TABLE versions (
    id TEXT NOT NULL,
    type TEXT NOT NULL,
    full_name TEXT,
    parent_id TEXT,
    deleted BOOLEAN NOT NULL,
    version INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    updated_by TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    document BLOB NOT NULL,
    PRIMARY KEY (id, sequence)
);

-- All that is left of an entity after a hard deletion.
CREATE TABLE erasures (
    id TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    type TEXT NOT NULL,
    erased_by TEXT NOT NULL,
    PRIMARY KEY (id, sequence)
) WITHOUT ROWID;

-- Whose old versions name a column of another entity, or may have a contract's flag about it.
CREATE TABLE citations (
    target_id TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (target_id, id)
) WITHOUT ROWID;

-- Whose old versions were rewritten, and when, because such an entity was erased.
CREATE TABLE redactions (
    sequence INTEGER NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (sequence, id)
) WITHOUT ROWID;

-- The time limits. What has no row is kept for ever.
CREATE TABLE retention (
    kind TEXT PRIMARY KEY,
    seconds INTEGER NOT NULL
);

-- When live entities are to be deleted. One whose deletion was refused is due again later.
CREATE TABLE expiries (
    id TEXT PRIMARY KEY,
    due INTEGER NOT NULL,
    refusal TEXT
) WITHOUT ROWID;
CREATE INDEX expiries_by_due ON expiries (due);
CREATE INDEX expiries_refused ON expiries (refusal) WHERE refusal IS NOT NULL;

-- Each sample that an entity has had, and the sequences between which versions may hold it.
CREATE TABLE samples (
    id TEXT NOT NULL,
    digest BLOB NOT NULL,
    time INTEGER NOT NULL,
    since INTEGER NOT NULL,
    through INTEGER NOT NULL,
    PRIMARY KEY (id, digest)
) WITHOUT ROWID;
CREATE INDEX samples_by_time ON samples (time);

-- Each change of a full name, so that a list keeps the order in which its paging began.
CREATE TABLE moves (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    former_name TEXT NOT NULL
);
CREATE INDEX moves_by_id ON moves (id);

CREATE TABLE statements (
    id TEXT NOT NULL,
    source TEXT NOT NULL,
    part TEXT NOT NULL,
    partial BOOLEAN NOT NULL,
    retired BOOLEAN NOT NULL,
    since INTEGER NOT NULL,
    changed BLOB NOT NULL,
    body BLOB NOT NULL,
    names BLOB NOT NULL,
    PRIMARY KEY (id, source, part)
);
CREATE INDEX statements_by_source ON statements (source, retired, part);

-- Whose statements point at an entity, or at one of its fields.
CREATE TABLE links (
    target_id TEXT NOT NULL,
    to_field BOOLEAN NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (target_id, to_field, id)
) WITHOUT ROWID;

-- Former names. The scope is the parent's id, or empty, so children follow a renamed parent.
CREATE TABLE aliases (
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    type TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (scope, name, type)
) WITHOUT ROWID;
CREATE INDEX aliases_by_id ON aliases (id);

-- The ids of merged entities, and those that they now mean. A survivor may be merged in its turn,
-- so each row also says where the entity went at first, and after which sequence.
CREATE TABLE merges (
    id TEXT PRIMARY KEY,
    survivor_id TEXT NOT NULL,
    into_id TEXT NOT NULL,
    after INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX merges_by_survivor ON merges (survivor_id);

-- The service of each tool's location. A person's binding has no tool.
CREATE TABLE bindings (
    location TEXT NOT NULL,
    tool TEXT NOT NULL,
    service_type TEXT NOT NULL,
    platform TEXT NOT NULL,
    service_id TEXT NOT NULL,
    provisional BOOLEAN NOT NULL,
    made_up TEXT NOT NULL,
    PRIMARY KEY (location, tool, service_type)
) WITHOUT ROWID;

-- Other tools' names for entities.
CREATE TABLE foreign_names (
    text TEXT NOT NULL,
    tool TEXT NOT NULL,
    location TEXT NOT NULL,
    path TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (text, tool, location)
) WITHOUT ROWID;
CREATE INDEX foreign_names_by_id ON foreign_names (id);

-- What a source has sent about a tool's name: DataHub's aspects, OpenLineage's facets and runs.
CREATE TABLE dossiers (
    key TEXT NOT NULL,
    source TEXT NOT NULL,
    time INTEGER NOT NULL,
    oldest_run INTEGER,
    oldest_sample INTEGER,
    body BLOB NOT NULL,
    PRIMARY KEY (key, source)
);
CREATE INDEX dossiers_by_source ON dossiers (source);
CREATE INDEX dossiers_by_run ON dossiers (oldest_run) WHERE oldest_run IS NOT NULL;
CREATE INDEX dossiers_by_sample ON dossiers (oldest_sample) WHERE oldest_sample IS NOT NULL;

-- Each run of a test case. All but a case's latest are superseded, and so can expire.
CREATE TABLE results (
    case_id TEXT NOT NULL,
    time INTEGER NOT NULL,
    status TEXT NOT NULL,
    details BLOB NOT NULL,
    superseded BOOLEAN NOT NULL,
    PRIMARY KEY (case_id, time)
) WITHOUT ROWID;
CREATE INDEX results_by_time ON results (time) WHERE superseded;

CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    last_run INTEGER NOT NULL,
    last_success INTEGER,
    refused INTEGER NOT NULL,
    errors BLOB NOT NULL,
    watermark TEXT
);

-- A revoked token keeps its row, so that a server which has had tokens never opens up again.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    bot BOOLEAN NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    revoked_at INTEGER,
    digest BLOB NOT NULL UNIQUE
);

-- Of browsers. One stands on a token, or on the terms of a provider's sign-on.
CREATE TABLE sessions (
    digest BLOB PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    bot BOOLEAN NOT NULL,
    teams TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    token_id TEXT,
    terms TEXT
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

-- A row with `first` and `last` stands for those rows of the log, and its number is the last one's.
CREATE TABLE audit (
    number INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    actor TEXT,
    protocol TEXT NOT NULL,
    action TEXT,
    subject TEXT,
    detail TEXT NOT NULL,
    first INTEGER,
    last INTEGER
);
CREATE INDEX audit_by_action ON audit (action) WHERE action IS NOT NULL;

-- What requires approval, and the limits of teams and of names.
CREATE TABLE rules (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;

-- The operation is kept until a proposal is decided.
CREATE TABLE proposals (
    number INTEGER PRIMARY KEY,
    state TEXT NOT NULL,
    time INTEGER NOT NULL,
    actor BLOB NOT NULL,
    guards BLOB NOT NULL,
    decisions BLOB NOT NULL,
    effects BLOB,
    operation BLOB
);
CREATE INDEX proposals_by_state ON proposals (state);

-- So that a hard deletion finds them.
CREATE TABLE proposal_mentions (
    id TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (id, number)
) WITHOUT ROWID;

CREATE TABLE webhooks (
    name TEXT PRIMARY KEY,
    subscription BLOB NOT NULL,
    secret TEXT NOT NULL,
    delivered INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    last_error TEXT,
    given_up INTEGER NOT NULL,
    given_up_through INTEGER
);

-- How far the events have been published to each Kafka topic.
CREATE TABLE outboxes (
    topic TEXT PRIMARY KEY,
    delivered INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    attended INTEGER NOT NULL
);

-- When each scheduled source was last polled, by the database's clock.
CREATE TABLE polls (
    source TEXT PRIMARY KEY,
    time INTEGER NOT NULL
);

-- Which node does each kind of background work, and until when by the database's clock.
CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    expires INTEGER NOT NULL
);

-- Each version of the users' models and policies. A removal has no files.
CREATE TABLE definitions (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    mode TEXT NOT NULL,
    time INTEGER NOT NULL,
    author TEXT NOT NULL,
    files BLOB NOT NULL,
    PRIMARY KEY (kind, name, version)
);

-- Inputs that need not be read again. Losing a row only costs time.
CREATE TABLE inputs (
    source TEXT NOT NULL,
    digest BLOB NOT NULL,
    sequence INTEGER NOT NULL,
    records INTEGER NOT NULL,
    PRIMARY KEY (source, digest)
);

-- The registry's schemas. An erased one keeps its id and digest, so that the id means no other.
-- `edition` rises with each change of the table, so that memory can follow it.
CREATE TABLE schemas (
    id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL,
    guid TEXT NOT NULL,
    body BLOB,
    edition INTEGER NOT NULL
);
CREATE INDEX schemas_by_edition ON schemas (edition);
CREATE INDEX schemas_by_digest ON schemas (digest);
CREATE INDEX schemas_by_guid ON schemas (guid);

CREATE TABLE subject_versions (
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    schema_id INTEGER NOT NULL,
    deleted BOOLEAN NOT NULL,
    time INTEGER NOT NULL,
    author TEXT NOT NULL,
    PRIMARY KEY (subject, version)
) WITHOUT ROWID;
CREATE INDEX subject_versions_by_schema ON subject_versions (schema_id);

-- The schemas that refer to a subject's version.
CREATE TABLE schema_references (
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    schema_id INTEGER NOT NULL,
    PRIMARY KEY (subject, version, schema_id)
) WITHOUT ROWID;

-- A subject's configuration and mode. Those of the whole registry have no subject.
CREATE TABLE subject_settings (
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (subject, kind)
) WITHOUT ROWID;
