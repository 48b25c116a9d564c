"""DataHub's aspects: kept in dossiers as they came, read into records, and written out again."""
