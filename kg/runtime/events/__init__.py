"""Change events: read from the log, delivered to webhooks, and published to a topic."""
