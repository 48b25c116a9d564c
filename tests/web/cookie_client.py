"""An HTTP client that signs in as a browser does."""

import html
import re

from tests.servers import Client


class CookieClient(Client):
    """A client that keeps cookies, and follows no redirect."""

    def __init__(self, server):
        super().__init__(headers={"accept": "text/html"}, **server.connection)

    def csrf(self, path="/sign-in"):
        return form_token(self.get(path, follow_redirects=True))

    def sign_in(self, token, **fields):
        return self.post("/sign-in", data={"csrf": self.csrf(), "token": token, **fields})

    @property
    def account(self):
        """The name and the role that a page shows, or None if no one is signed in."""
        page = self.get("/docs")
        if page.status_code == 303:
            return None
        return re.search(r'(?s)class="account.*?<span>(.*?)<.*?"chip">(.*?)<', page.text).groups()


def form_token(page):
    return re.search(r'name="csrf" value="(\w+)"', page.text)[1]


def notice(page):
    return html.unescape(re.search(r'(?s)<p class="notice[^>]*>(.*?)</p>', page.text)[1])


def audited(server, action):
    return server.owner().ok("GET", "/api/kg/audit", action=action)["entries"]
