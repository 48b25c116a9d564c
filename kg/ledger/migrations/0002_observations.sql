-- Whether the entity is another source's, so that the statement does not keep it alive.
ALTER TABLE statements ADD COLUMN annotates BOOLEAN NOT NULL DEFAULT FALSE;

-- When the source saw these columns, if it observes them. In format 1 every statement that was not
-- partial decided which columns exist. With 0 it goes on doing so until a source observes them.
-- The default gives the 0 to those rows without rewriting them.
ALTER TABLE statements ADD COLUMN observed INTEGER DEFAULT 0;
UPDATE statements SET observed = NULL WHERE partial;

-- The source's own ids for the entity and its columns, which a rename leaves as they were.
ALTER TABLE statements ADD COLUMN stable_ids BLOB;

-- Set while the retirement guard holds the source's last snapshot back.
ALTER TABLE sources ADD COLUMN held TEXT;

-- The source that reported a test's result. It is unknown in format 1, and where two sources did.
ALTER TABLE results ADD COLUMN source TEXT;

-- The ids of what an erased entity was directly within, parted by spaces. Unknown in format 1.
ALTER TABLE erasures ADD COLUMN holders TEXT;

-- So the next ingestion or crawl of each source reads and traces everything again.
DELETE FROM inputs;
UPDATE sources SET watermark = NULL;

-- In format 1 an edge that a person added in the browser was stated by the source of their name.
-- The audit log tells which those are. One that others speak of is left, so that no answer changes.
UPDATE statements SET source = 'people', part = 'edits'
WHERE part = '' AND (id, source) IN (
    SELECT log.id, audit.actor FROM audit
    JOIN log ON log.sequence BETWEEN audit.first AND audit.last
    JOIN entities ON entities.id = log.id
    WHERE audit.protocol = 'web' AND entities.type = 'lineage'
    AND log.kind IN ('created', 'restored')
    AND (SELECT count(*) FROM statements AS said WHERE said.id = log.id) = 1
);
