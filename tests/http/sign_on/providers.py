"""A small OpenID Connect provider on loopback, whose keys and answers a test may change."""

import base64
import hashlib
import json
import re
import secrets
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.servers import Server, eventually, tool

AUDIENCE, CLIENT = "catalog", "pages"
DISCOVERY = "/realm/.well-known/openid-configuration"
KEYS, AUTHORIZE, TOKEN = "/realm/keys", "/realm/authorize", "/realm/token"
REGISTER = "/realm/register"
GROUPS = """
staff: {role: reader}
payments-engineers: {role: editor, teams: [payments]}
"cn=Data Admins,ou=groups": {role: admin}
finance: {teams: [finance, payments]}
robots: {role: editor, bot: true}
"""


@cache
def private_key(name):
    curves = {"p256": ec.SECP256R1, "p384": ec.SECP384R1, "p521": ec.SECP521R1}
    if name in curves:
        return ec.generate_private_key(curves[name]())
    if name == "ed":
        return ed25519.Ed25519PrivateKey.generate()
    return rsa.generate_private_key(65537, 1024 if name == "short" else 2048)


def published(name, **more):
    family = "EdDSA" if name == "ed" else "ES256" if name.startswith("p") else "RS256"
    key = jwt.get_algorithm_by_name(family).to_jwk(private_key(name).public_key(), as_dict=True)
    return key | {"kid": name} | more


def _given(values):
    return {name: value for name, value in values.items() if value is not None}


class Issuer:
    def __init__(self, tls=None):
        self.keys, self.asked = [published("first")], []
        self.answers = {}
        """A status and a body, by path, in place of the right ones."""
        self.is_answering = threading.Event()
        self.is_answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.issuer = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}/realm"
        self.metadata = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.metadata["authorization_endpoint"] = f"{self.url}/authorize?tenant=t"
        self.metadata["token_endpoint"] = f"{self.url}/token"
        self.person = {}
        """How the ID token of the next to sign in differs from the usual one."""
        self.clients, self._codes = [], {}
        """How each that came for a token told its id and its secret."""
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def claims(self, **more):
        """A token's claims. A value of None leaves that claim out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "u-1", "exp": int(time.time()) + 600}
        person = {"email": "ada@example.com", "email_verified": True, "groups": ["staff"]}
        return _given(usual | person | more)

    def token(self, key="first", alg="RS256", header=None, **claims):
        headers = _given({"kid": key} | (header or {}))
        payload = json.dumps(self.claims(**claims)).encode()
        return jwt.api_jws.encode(payload, private_key(key), alg, headers)

    def authorize(self, asked):
        """Signs anyone in at once, and returns the redirect's URL."""
        fixed = (asked["tenant"], asked["response_type"], asked["code_challenge_method"])
        assert fixed == ("t", "code", "S256") and "openid" in asked["scope"].split()
        self._codes[code := secrets.token_hex(8)] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def redeem(self, form, authorization):
        if authorization:
            basic = base64.b64decode(authorization.removeprefix("Basic ")).decode()
            self.clients.append(("basic", *map(unquote_plus, basic.split(":"))))
        else:
            self.clients.append(("form", form["client_id"], form.get("client_secret")))
        asked = self._codes.pop(form["code"], {})
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"])
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return 400, {"error": "invalid_grant", "error_description": "No such code."}
        claims = {"aud": asked["client_id"], "nonce": asked.get("nonce")} | self.person
        access = self.token(**self.person) if "resource" in form else "opaque"
        return 200, {
            "id_token": self.token(**claims),
            "access_token": access,
            "token_type": "Bearer",
        }

    def close(self):
        self.is_answering.set()
        self._server.shutdown()
        self._server.server_close()


@contextmanager
def foreign_provider(folder):
    """The URL of a third-party provider."""
    with (log := folder / "provider.log").open("wb") as output:
        command = [tool("oidc", "oidc-provider-mock"), "--port", "0"]
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        yield eventually(lambda: re.search(r"http://127\.0\.0\.1:[1-9]\d*", log.read_text()))[0]
    finally:
        process.kill()
        process.wait()


def serving(folder, url, *flags, **environment):
    (file := folder / "groups.yaml").write_text(GROUPS)
    flags = ("--oidc-issuer", url, "--oidc-groups", file, "--log-level", "debug", *flags)
    return Server(folder / "data", *flags, CATAGRAPH_OIDC_AUDIENCE=AUDIENCE, **environment)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server.issuer
        issuer.asked.append(self.path)
        issuer.is_answering.wait()
        if self.path.startswith(AUTHORIZE):
            asked = dict(parse_qsl(self.path.partition("?")[2]))
            return self._send(302, b"", issuer.authorize(asked))
        right = {DISCOVERY: issuer.metadata, KEYS: {"keys": issuer.keys}}.get(self.path)
        usual = (200 if right else 404, json.dumps(right).encode())
        return self._send(*issuer.answers.get(self.path, usual))

    def do_POST(self):
        issuer = self.server.issuer
        sent = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == REGISTER:
            return self._send(201, json.dumps(json.loads(sent) | {"client_id": "new"}).encode())
        form = dict(parse_qsl(sent))
        status, right = issuer.redeem(form, self.headers["authorization"])
        return self._send(*issuer.answers.get(self.path, (status, json.dumps(right).encode())))

    def _send(self, status, body, location=None):
        try:
            self.send_response(status)
            self.send_header("location", location or f"{self.server.issuer.url}/elsewhere")
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass
