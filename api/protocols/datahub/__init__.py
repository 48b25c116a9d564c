"""DataHub's REST sink, its reads by URN, and its GraphQL."""

from kg.model.foreign.names import DATAHUB

from ...http.application import SubApplication
from .routes import router

app = SubApplication(DATAHUB, ["/datahub", "/api/graphql"], [router])
