"""DataHub's REST sink, its reads by URN, and its GraphQL."""
