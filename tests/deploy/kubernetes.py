"""Kubernetes' real API server on loopback. It validates and stores objects, and runs no pod."""

import json
import secrets
from contextlib import ExitStack, contextmanager

import httpx
import trustme

from tests.databases import free_port
from tests.deploy.containers import answers, running
from tests.servers import eventually


def write_certificate(folder):
    ca = trustme.CA()
    certificate = ca.issue_cert("127.0.0.1")
    folder.mkdir(parents=True, exist_ok=True)
    ca.cert_pem.write_to_path(folder / "ca.crt")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")


@contextmanager
def api_server(home):
    """Yields a client, and leaves a configuration where Helm looks for one."""
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    url, headers = f"https://127.0.0.1:{port}", {"authorization": f"Bearer {token}"}
    write_certificate(home)
    (home / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    cluster = {"server": url, "certificate-authority": str(home / "ca.crt")}
    configuration = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (home / ".kube").mkdir()
    (home / ".kube" / "config").write_text(json.dumps(configuration))
    programs = {
        "etcd": f"""--listen-client-urls={store} --advertise-client-urls={store}
            --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
            --initial-cluster=default={peer}""",
        "kube-apiserver": f"""--etcd-servers={store} --secure-port={port} --bind-address=127.0.0.1
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv
            --service-account-key-file=tls.key --service-account-signing-key-file=tls.key
            --service-account-issuer={url} --service-cluster-ip-range=10.0.0.0/24
            --disable-admission-plugins=ServiceAccount""",
    }
    with ExitStack() as stack:
        for program, flags in programs.items():
            stack.enter_context(running(program, *flags.split(), home=home))
        eventually(lambda: answers(f"{url}/readyz", headers=headers, verify=False), 120)
        yield stack.enter_context(
            httpx.Client(base_url=url, headers=headers, verify=False, trust_env=False, timeout=60)
        )
