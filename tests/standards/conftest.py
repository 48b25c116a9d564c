import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.builders import SHACL_PREFIXES

_TITLED = "[] sh:targetClass dcat:Dataset ; sh:property [ sh:path dct:title ; sh:minCount 1 ] ."
_TERMS = {"om": "https://open-metadata.org/ontology/", "called": "om:fullyQualifiedName"}
_DESCRIBED = {"required": ["description"], "properties": {"description": {"minLength": 3}}}


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes files in the current folder, which starts with shapes, a schema and a context."""
    monkeypatch.chdir(tmp_path)

    def write(contents):
        for name, content in contents.items():
            Path(name).parent.mkdir(exist_ok=True)
            text = SHACL_PREFIXES + content if name.endswith(".ttl") else json.dumps(content)
            Path(name).write_text(text)

    write(
        {"titled.ttl": _TITLED, "described.json": _DESCRIBED, "terms.jsonld": {"@context": _TERMS}}
    )
    return write


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A loopback server of the test's folder, which notes the paths that it is asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", asked
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
