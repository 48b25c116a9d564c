-- The chain of commits, and the row that writers queue for.

CREATE TABLE commits (
    number INTEGER PRIMARY KEY,
    nonce TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    editions BLOB NOT NULL
);

CREATE TABLE turn (only_row INTEGER PRIMARY KEY);
