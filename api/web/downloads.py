"""What has a browser save a response."""


def headers(file_name: str, media_type: str) -> dict[str, str]:
    """The name is one of our own, and never a user's text."""
    disposition = f'attachment; filename="{file_name}"'
    return {"content-type": media_type, "content-disposition": disposition}
