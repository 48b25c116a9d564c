"""Catagraph's library. The names here and in `kg.plugins` are public, and no others."""

from kg.catalog import Catalog
from kg.check.report import Break, CheckReport
from kg.errors import (
    AmbiguousError,
    CatagraphError,
    DeniedError,
    ExpiredError,
    LimitError,
    MetadataWarning,
    NotFoundError,
    ProposedError,
    RefusedError,
    UnavailableError,
    UnreadableError,
    UsageError,
)
from kg.findings import Finding, Origin, ShaclResult, describe
from kg.formats.export.options import ExportReport
from kg.governance.results import Addition, PolicyReport, Score
from kg.graph.results import (
    Asset,
    Edge,
    FailingTest,
    HealthReport,
    Lineage,
    LineageSummary,
    Node,
    NodeCount,
    Owner,
    OwnerToTell,
    Problem,
    RunStatus,
    Verification,
)
from kg.ledger.credentials import Token
from kg.ledger.definitions import Definition, Mode
from kg.ledger.sources import SourceStatus
from kg.ledger.standards import Standard, StandardFile
from kg.ledger.subscribers import Webhook
from kg.model.audit import AuditEntry
from kg.model.entities import ChangeKind
from kg.model.events import Event, EventFilter, EventPage
from kg.model.foreign.names import LocationAlias
from kg.model.history import Difference, Version
from kg.model.news import Channel, Following, Inbox, News
from kg.model.proposals import ApprovalRule, Decision, Dependant, Effect, Proposal, WriteLimit
from kg.model.pushes import PushReport
from kg.model.quality import Details, ResultValue, Run
from kg.model.reports import Backup, CountedNames, IngestReport, RemovedContent, ValidationReport
from kg.model.sparql import QueryLimits, QueryResult
from kg.operations.coverage import (
    CoverageCounts,
    CoverageGap,
    CoverageReport,
    DayCoverage,
    GroupCoverage,
)
from kg.operations.diff import Diff, DiffEntry
from kg.operations.quality import Case, QualityReport
from kg.operations.retention import RetentionReport, RetentionStatus
from kg.progress import Progress
from kg.search.hits import Hit, HitLabel, SearchCorrection, SearchResult
from kg.usage.results import PartUsage, QueryUser, UnusedAsset, UnusedReport, Usage, UsageDay

__all__ = [
    "Addition",
    "AmbiguousError",
    "ApprovalRule",
    "Asset",
    "AuditEntry",
    "Backup",
    "Break",
    "Case",
    "CatagraphError",
    "Catalog",
    "ChangeKind",
    "Channel",
    "CheckReport",
    "CountedNames",
    "CoverageCounts",
    "CoverageGap",
    "CoverageReport",
    "DayCoverage",
    "Decision",
    "Definition",
    "DeniedError",
    "Dependant",
    "Details",
    "Diff",
    "DiffEntry",
    "Difference",
    "Edge",
    "Effect",
    "Event",
    "EventFilter",
    "EventPage",
    "ExpiredError",
    "ExportReport",
    "FailingTest",
    "Finding",
    "Following",
    "GroupCoverage",
    "HealthReport",
    "Hit",
    "HitLabel",
    "Inbox",
    "IngestReport",
    "LimitError",
    "Lineage",
    "LineageSummary",
    "LocationAlias",
    "MetadataWarning",
    "Mode",
    "News",
    "Node",
    "NodeCount",
    "NotFoundError",
    "Origin",
    "Owner",
    "OwnerToTell",
    "PartUsage",
    "PolicyReport",
    "Problem",
    "Progress",
    "Proposal",
    "ProposedError",
    "PushReport",
    "QualityReport",
    "QueryLimits",
    "QueryResult",
    "QueryUser",
    "RefusedError",
    "RemovedContent",
    "ResultValue",
    "RetentionReport",
    "RetentionStatus",
    "Run",
    "RunStatus",
    "Score",
    "SearchCorrection",
    "SearchResult",
    "ShaclResult",
    "SourceStatus",
    "Standard",
    "StandardFile",
    "Token",
    "UnavailableError",
    "UnreadableError",
    "UnusedAsset",
    "UnusedReport",
    "Usage",
    "UsageDay",
    "UsageError",
    "ValidationReport",
    "Verification",
    "Version",
    "Webhook",
    "WriteLimit",
    "describe",
]
