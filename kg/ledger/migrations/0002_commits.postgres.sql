-- Each commit has its format, so a running node stops when a later release has migrated the ledger.
-- A node of format 1 gives none, and with no default its commits fail.
ALTER TABLE commits ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
ALTER TABLE commits ALTER COLUMN format DROP DEFAULT;

-- Such a node also stops reading, and reports that it is not ready, when a commit that it has
-- seen is no longer there.
UPDATE commits SET nonce = nonce || '-1';
