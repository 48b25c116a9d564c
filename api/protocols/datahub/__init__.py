"""DataHub's REST sink, its reads by URN, and its GraphQL."""

from api.http.application import SubApplication
from api.protocols.datahub.routes import router
from kg.model.foreign.names import DATAHUB

app = SubApplication(DATAHUB, ["/datahub", "/api/graphql"], [router])
