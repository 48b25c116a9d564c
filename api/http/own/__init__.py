"""The routes under `/api/kg/`, which do what the commands do."""
