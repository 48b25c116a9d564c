"""The routes under `/api/v1/dataQuality/`, where they differ from those of other types."""
