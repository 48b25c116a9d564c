"""Each setting of the server, declared once. It is both a flag and an environment variable."""

import re
from dataclasses import dataclass, field, fields
from typing import Any

from kg import QueryLimits, UsageError
from kg.model.actors import ROLES

LOG_LEVELS = ("debug", "info", "warning", "error")
CONFIG_FILE = "catagraph.yaml"

_TOPIC = "catagraph.events"
_USUAL = QueryLimits()
_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::([1-9][0-9]{0,4}))?/?")


def _setting(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


def _origin(url: str) -> str:
    if not (found := _ORIGIN.fullmatch(url.lower())):
        return ""
    scheme, host, port = found.groups()
    is_usual = port in (None, "443" if scheme == "https" else "80")
    return f"{scheme}://{host}" if is_usual else f"{scheme}://{host}:{port}"


@dataclass(frozen=True, slots=True)
class Settings:
    host: str = _setting("127.0.0.1", "The address to listen on.")
    port: int = _setting(8585, "The port to listen on; 0 takes a free one.")
    tls_cert: str = _setting("", "A PEM file with the certificate chain. Turns TLS on.")
    tls_key: str = _setting("", "A PEM file with its key, unless the chain's file has it.")
    public_url: str = _setting("", "The address that browsers use, if a proxy stands between.")
    allow_origin: tuple[str, ...] = _setting((), "A site whose pages may query /sparql, or *.")
    session_hours: float = _setting(12.0, "How long a browser stays signed in.")
    config: str = _setting("", "The sources to poll, and bindings; else any ./catagraph.yaml.")
    log_level: str = _setting("info", f"One of {', '.join(LOG_LEVELS)}.")
    max_body_mib: int = _setting(32, "The largest JSON body, after decompression.")
    max_upload_mib: int = _setting(2048, "The most to ingest in one call, after decompression.")
    query_seconds: float = _setting(_USUAL.seconds, "How long a SPARQL query may run.")
    query_mib: int = _setting(_USUAL.mebibytes, "The memory that a SPARQL query may take.")
    query_rows: int = _setting(_USUAL.rows, "The rows that a SPARQL query may return.")
    query_workers: int = _setting(4, "How many SPARQL queries run at once.")
    drain_seconds: int = _setting(25, "How long a shutdown waits for requests under way.")
    mcp_writes: bool = _setting(False, "Let editors' assistants edit and ingest at /mcp.")
    publisher: str = _setting("", "Who a DCAT export names as its publisher.")
    registry_service: str = _setting("", "The messaging service of the registry's new topics.")
    openmetadata_version: str = _setting("2.0.0", "The version told to OpenMetadata's clients.")
    kafka_url: str = _setting("", "The kafka:// URL of brokers. Publishes change events there.")
    kafka_topic: str = _setting(_TOPIC, "The topic of those events.")
    oidc_issuer: str = _setting("", "The URL of an OpenID Connect provider. Turns sign-on on.")
    oidc_audience: str = _setting("", "What a token's aud claim has to hold.")
    oidc_client_id: str = _setting("", "The pages' client at the provider. Lets people sign in.")
    oidc_client_secret_file: str = _setting("", "A file with that client's secret, if it has one.")
    oidc_scopes: str = _setting("openid email profile", "What that client asks for.")
    oidc_groups: str = _setting("", "A YAML file that gives groups their roles and teams.")
    oidc_default_role: str = _setting("", "The role of those whose groups give none.")
    oidc_groups_claim: str = _setting("groups", "The claims that list groups, parted by commas.")
    oidc_name_claim: str = _setting("email", "The claim that names a person.")
    oidc_emails: str = _setting("verified", "Which emails may name a person: verified, or any.")
    oidc_ca: str = _setting("", "A PEM file with the authorities to trust for the provider.")
    oidc_refresh_seconds: int = _setting(300, "How often the provider's keys are fetched.")

    def __post_init__(self) -> None:
        sizes = (self.max_body_mib, self.max_upload_mib, self.query_workers, self.drain_seconds)
        for is_right, cure in (
            (0 <= self.port < 65536, "--port is between 0 and 65535."),
            (self.log_level in LOG_LEVELS, f"--log-level is one of: {', '.join(LOG_LEVELS)}."),
            (self.registry_service.isprintable(), "--registry-service is a printable name."),
            (self.tls_cert or not self.tls_key, "--tls-key needs --tls-cert."),
            (self.kafka_url or self.kafka_topic == _TOPIC, "--kafka-topic needs --kafka-url."),
            (
                self.public_origin or not self.public_url,
                "--public-url is as https://catalog.example.com: ASCII, and with no path.",
            ),
            (
                all(self.allowed_origins),
                "--allow-origin is * or as https://yasgui.example.com: ASCII, and with no path.",
            ),
            (0 < self.session_hours <= 720, "--session-hours is over 0, and at most 720."),
            (min(sizes) > 0 and self.query_limits, "Sizes, workers and seconds are at least 1."),
            *self._sign_on_rules(),
        ):
            if not is_right:
                raise UsageError(cure)

    def _sign_on_rules(self) -> list[tuple[object, str]]:
        if not self.oidc_issuer:
            # Else a server that was meant to ask for sign-on could be open.
            return [
                (
                    getattr(self, f.name) == f.default,
                    f"--{f.name.replace('_', '-')} needs --oidc-issuer.",
                )
                for f in fields(self)
                if f.name.startswith("oidc_")
            ]
        return [
            (self.oidc_audience, "--oidc-issuer needs --oidc-audience."),
            (
                self.oidc_groups or self.oidc_default_role,
                "--oidc-issuer needs --oidc-groups or --oidc-default-role, or no one has a role.",
            ),
            (
                self.oidc_default_role in ("", *ROLES),
                f"--oidc-default-role is one of: {', '.join(ROLES)}.",
            ),
            (
                self.oidc_client_id or not self.oidc_client_secret_file,
                "--oidc-client-secret-file needs --oidc-client-id.",
            ),
            (self.oidc_name_claim, "--oidc-name-claim is the name of a claim, such as email."),
            (self.oidc_emails in ("verified", "any"), "--oidc-emails is verified or any."),
            (0 < self.oidc_refresh_seconds <= 86_400, "--oidc-refresh-seconds is from 1 to 86400."),
        ]

    @property
    def public_origin(self) -> str:
        """`public_url` as a browser spells it, or empty."""
        return _origin(self.public_url)

    @property
    def allowed_origins(self) -> list[str]:
        given = " ".join(self.allow_origin).replace(",", " ").split()
        return [each if each == "*" else _origin(each) for each in given]

    @property
    def query_limits(self) -> QueryLimits:
        return QueryLimits(self.query_seconds, self.query_mib, self.query_rows)
