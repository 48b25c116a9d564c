"""Change events: read from the log, and delivered to webhooks."""
