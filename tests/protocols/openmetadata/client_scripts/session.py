"""The client, pointed at the server that the arguments name."""

import sys

from metadata.generated.schema.entity.services.connections.metadata.openMetadataConnection import (
    OpenMetadataConnection,
)
from metadata.ingestion.ometa.ometa_api import OpenMetadata


def connect():
    url, token = sys.argv[1:3]
    return OpenMetadata(
        OpenMetadataConnection(
            hostPort=f"{url}/api", authProvider="openmetadata", securityConfig={"jwtToken": token}
        )
    )
