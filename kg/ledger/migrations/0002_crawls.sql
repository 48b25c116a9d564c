-- The crawls that admins have added in the pages. The URL is encrypted, and `settings` is JSON.
CREATE TABLE crawls (
    name TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    settings BLOB NOT NULL
);

-- The crawls that are to run ahead of their schedule. `accepted` is a loss that the retirement
-- guard has held back, and an admin has confirmed.
CREATE TABLE crawl_requests (
    name TEXT PRIMARY KEY,
    time INTEGER NOT NULL,
    accepted TEXT
);

-- What went wrong in the last poll, or the loss that the retirement guard held back.
ALTER TABLE polls ADD COLUMN failure TEXT;
ALTER TABLE polls ADD COLUMN held TEXT;
