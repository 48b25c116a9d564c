"""Every route of the server, for tests that must leave none out."""

import re

from api.app import APPLICATIONS
from kg.model.model import BUILT_IN

PROTOCOL_OF = {
    each: application.protocol
    for application in APPLICATIONS
    for route in application.declared
    for each in route.listed(BUILT_IN)
}
PAGES = [route for route, protocol in PROTOCOL_OF.items() if protocol == "web"]
API = [route for route, protocol in PROTOCOL_OF.items() if protocol != "web"]


def example(route):
    return re.sub(r"{.*?}", "x", route.path)
