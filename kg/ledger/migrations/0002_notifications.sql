-- Who follows what. A person is `name:` and the name that they act under. A row with no topics
-- silences an asset that they own, or that lies in what they follow.
CREATE TABLE follows (
    person TEXT NOT NULL,
    entity_id TEXT NOT NULL,
    upstream BOOLEAN NOT NULL,
    topics TEXT NOT NULL,
    PRIMARY KEY (person, entity_id)
) WITHOUT ROWID;

-- What has happened to an entity or a proposal. Their names are looked up when it is shown.
CREATE TABLE news (
    number INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    topic TEXT NOT NULL,
    text TEXT NOT NULL,
    author TEXT NOT NULL,
    entity_id TEXT NOT NULL,
    proposal INTEGER NOT NULL
);
CREATE INDEX news_by_time ON news (time);

-- A recipient is a person, or the id of a user or a team. `via_id` is what they follow or own.
-- `not ` before a person excepts them from what the owners of `via_id` are told.
CREATE TABLE news_recipients (
    recipient TEXT NOT NULL,
    number INTEGER NOT NULL,
    via_id TEXT NOT NULL,
    PRIMARY KEY (recipient, number, via_id)
) WITHOUT ROWID;
CREATE INDEX news_recipients_by_number ON news_recipients (number);

-- The last news that each person has read.
CREATE TABLE inboxes (
    person TEXT PRIMARY KEY,
    read_through INTEGER NOT NULL
);

-- A digest of each problem of health that has been told and has not ended.
CREATE TABLE told_problems (
    entity_id TEXT NOT NULL,
    problem TEXT NOT NULL,
    PRIMARY KEY (entity_id, problem)
) WITHOUT ROWID;

-- Where a recipient's news is sent, and how far it has been.
CREATE TABLE channels (
    name TEXT PRIMARY KEY,
    recipient TEXT NOT NULL,
    service TEXT NOT NULL,
    url TEXT NOT NULL,
    allow TEXT NOT NULL,
    delivered INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    last_error TEXT
);

-- The part of the log that each ingestion has written, until its news has been worked out.
CREATE TABLE ingestions (
    after INTEGER PRIMARY KEY,
    through INTEGER NOT NULL,
    time INTEGER NOT NULL,
    ended BOOLEAN NOT NULL
);

-- Gapless, as the log is. `state` is that of the proposal after the event.
CREATE TABLE proposal_events (
    sequence INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    proposal INTEGER NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    author TEXT NOT NULL
);

-- The changes from before the upgrade are not news.
INSERT INTO facts SELECT 'news of log', CAST(sequence AS TEXT) FROM log ORDER BY log.sequence DESC LIMIT 1;
