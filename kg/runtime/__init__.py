"""What keeps an open catalog running: its store, background work, events and backups."""
