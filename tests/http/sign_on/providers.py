"""A small OpenID Connect provider on loopback, whose keys and answers a test may change."""

import json
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "catalog"
DISCOVERY = "/realm/.well-known/openid-configuration"
KEYS = "/realm/keys"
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
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def claims(self, **more):
        """None leaves a claim out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "u-1", "exp": int(time.time()) + 600}
        person = {"email": "ada@example.com", "email_verified": True, "groups": ["staff"]}
        return _given(usual | person | more)

    def token(self, key="first", alg="RS256", header=None, **claims):
        headers = _given({"kid": key} | (header or {}))
        payload = json.dumps(self.claims(**claims)).encode()
        return jwt.api_jws.encode(payload, private_key(key), alg, headers)

    def close(self):
        self.is_answering.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server.issuer
        issuer.asked.append(self.path)
        issuer.is_answering.wait()
        right = {DISCOVERY: issuer.metadata, KEYS: {"keys": issuer.keys}}[self.path]
        status, body = issuer.answers.get(self.path, (200, json.dumps(right).encode()))
        try:
            self.send_response(status)
            self.send_header("location", f"{issuer.url}/elsewhere")
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass
