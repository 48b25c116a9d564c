"""DataHub's aspects: stored as they came, read into records, and written out again."""
