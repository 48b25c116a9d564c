# What the routes under /api/kg/ take and give, for the OpenAPI document.

Error:
  type: object
  required: [code, message]
  properties:
    code: &whole {type: integer}
    message: &text {type: string}
    refused: &findings {type: array, items: {$ref: "#/components/schemas/Finding"}}
    proposal: *whole
    candidates: &texts {type: array, items: *text}
Finding:
  type: object
  required: [file, line, entity, path, message]
  properties:
    file: &maybeText {type: [string, "null"]}
    line: &maybeWhole {type: [integer, "null"]}
    entity: *maybeText
    entityType: *maybeText
    path: *text
    message: *text
    policy: *text
Health: {type: object, required: [status], properties: {status: *text}}
Deleted: {type: object, required: [deleted], properties: {deleted: *whole}}
Moved: {type: object, required: [moved], properties: {moved: *whole}}
Binding:
  type: object
  required: [location, tool, platform, service, provisional]
  properties:
    location: {type: string}
    tool: {type: [string, "null"]}
    platform: {type: [string, "null"]}
    service: {type: string}
    provisional: {type: boolean}
Revoked: {type: object, required: [revoked], properties: {revoked: *whole}}

Entity:
  description: A record with the fields that the catalog manages, or one of its columns.
  type: object
  required: [name, fullyQualifiedName]
  properties:
    entityType: *text
    id: *text
    name: *text
    fullyQualifiedName: *text
    version: *whole
    updatedAt: *whole
    updatedBy: *text
    deleted: &flag {type: boolean}
Edit:
  type: object
  additionalProperties: false
  properties:
    description: *text
    tags: *texts
    owners: *texts
    removeTags: *texts
    removeOwners: *texts
    reset: *texts
IngestReport:
  type: object
  required: [created, updated, unchanged, deleted, implied, refused, warnings, stored, removed, renamed]
  properties:
    created: *whole
    updated: *whole
    unchanged: *whole
    deleted: *whole
    implied: *whole
    refused: *findings
    warnings: *findings
    stored: *flag
    renamed: &named {type: object, required: [count, names], properties: {count: *whole, names: *texts}}
    removed:
      type: object
      properties: {assets: *named, columns: *named, edges: *named, mappings: *named, tags: *named}
ValidationReport:
  type: object
  required: [conforms, violations, warnings]
  properties: {conforms: *flag, violations: *findings, warnings: *findings}
Source:
  type: object
  required: [name, entities, lastRun, lastSuccess, refused, errors]
  properties:
    name: *text
    entities: *whole
    lastRun: *whole
    lastSuccess: *maybeWhole
    refused: *whole
    errors: *findings
    held: *text
Verification:
  type: object
  required: [consistent, entities, triples, problems]
  properties: {consistent: *flag, entities: *whole, triples: *whole, problems: *texts}

Asset:
  type: object
  required: [id, type, fullyQualifiedName]
  properties: {id: *text, type: *text, fullyQualifiedName: *text}
Lineage:
  type: object
  required: [root, nodes, edges, truncated, failingTests]
  properties:
    root: &asset {$ref: "#/components/schemas/Asset"}
    nodes:
      type: array
      items:
        allOf: [*asset]
        required: [depth, direction, via]
        properties:
          depth: *whole
          direction: {enum: [up, down, both]}
          via: *text
          failingTests: &failing
            type: array
            items:
              type: object
              required: [id, name, fullyQualifiedName, entity, column, testCaseStatus]
              properties: {entity: *text, column: *maybeText, testCaseStatus: {enum: [Failed, Aborted]}}
          certainty: {enum: [certain, possible]}
          reason: {enum: [read, rows, foreignKey]}
          owners:
            type: array
            items:
              type: object
              properties:
                type: *text
                name: *text
                fullyQualifiedName: *text
                email: *maybeText
                contact: *maybeText
                inheritedFrom: *maybeText
    edges:
      type: array
      items: {type: object, required: [from, to], properties: {from: *text, to: *text, pipelines: *texts}}
    truncated: *flag
    hidden: *whole
    warnings: *texts
    failingTests: *failing
QualityReport:
  type: object
  required: [counts, cases, truncated]
  properties:
    counts: {type: object, additionalProperties: *whole}
    cases:
      type: array
      items:
        type: object
        required: [id, name, fullyQualifiedName, entity, column, testDefinition, testCaseStatus, results]
        properties:
          results: {type: array, items: {type: object, required: [timestamp, testCaseStatus]}}
    truncated: *flag
CheckReport:
  type: object
  required: [passed, breaking, waived, unchecked, waivedUnchecked, warnings, failingWarnings]
  properties:
    passed: {type: boolean}
    breaking: &breaks
      type: array
      items:
        type: object
        required: [entity, type, change, details, impacted]
        properties:
          entity: *text
          type: *text
          change: {enum: [dropped, narrowed, renamed, broken, incompatible, retyped, loosened, unmet]}
          details: *texts
          impacted: {type: array, items: *asset}
    waived: *breaks
    unchecked: *findings
    waivedUnchecked: *findings
    warnings: *findings
    failingWarnings: *findings
SearchResult:
  type: object
  required: [total, hits, facets, warnings]
  properties:
    total: *whole
    hits:
      type: array
      items:
        allOf: [*asset]
        properties:
          displayName: *maybeText
          description: *maybeText
          columns: *texts
          moreCharacters: *whole
          moreColumns: *whole
    facets: {type: object, additionalProperties: {type: object, additionalProperties: *whole}}
    warnings: *texts

Event:
  type: object
  required: [sequence, time, kind, entityType, id, changes]
  properties:
    sequence: *whole
    time: *whole
    kind: &kind {enum: [created, updated, deleted, restored, erased]}
    entityType: *text
    id: *text
    fullyQualifiedName: *maybeText
    version: *maybeWhole
    author: *maybeText
    changes:
      type: array
      items: {type: object, required: [field, old, new], properties: {field: *text}}
    entity: {type: [object, "null"]}
EventPage:
  type: object
  required: [events, cursor, more]
  properties:
    events: {type: array, items: {$ref: "#/components/schemas/Event"}}
    cursor: *whole
    more: *flag
Diff:
  type: object
  required: [from, to, counts, erased, entries]
  properties:
    from: *whole
    to: *whole
    counts: {type: object, additionalProperties: *whole}
    erased: *whole
    entries:
      type: array
      items:
        type: object
        required: [kind, entityType, id, changes]
        properties:
          kind: {enum: [added, removed, renamed, changed]}
          entityType: *text
          id: *text
          fullyQualifiedName: *text
          formerName: *text
          from: *text
          to: *text
          changes:
            type: array
            items: {type: object, required: [field, old, new], properties: {field: *text}}

NewToken:
  type: object
  additionalProperties: false
  required: [name, role]
  properties:
    name: *text
    role: &role {enum: [reader, editor, admin]}
    bot: *flag
    expiresIn: {description: Seconds., type: number, exclusiveMinimum: 0}
Token:
  type: object
  required: [id, name, role, bot, state, createdAt, expiresAt]
  properties:
    token: *text
    id: *text
    name: *text
    role: *role
    bot: *flag
    state: {enum: [valid, expired, revoked]}
    createdAt: *whole
    expiresAt: *maybeWhole
NewApprovalRule:
  type: object
  additionalProperties: false
  required: [ref]
  properties: {ref: *text, owners: *texts}
ApprovalRule:
  type: object
  required: [type, name, owners]
  properties: {type: {enum: [domain, glossary, subject]}, name: *text, owners: *texts}
NewLimit:
  type: object
  additionalProperties: false
  required: [holder]
  properties: &limit {holder: *text, domains: *texts, services: *texts, subjects: *texts}
WriteLimit: {type: object, required: [holder, domains, services, subjects], properties: *limit}
Proposal:
  type: object
  required: [number, state, author, protocol, time, awaits, effects, decisions]
  properties:
    number: *whole
    state: &proposalState {enum: [open, approved, rejected, withdrawn]}
    author: *text
    protocol: *text
    time: *whole
    awaits: {type: array, items: {$ref: "#/components/schemas/ApprovalRule"}}
    effects:
      type: array
      items:
        type: object
        required: [type, fullyQualifiedName, change, changes]
        properties: {type: *text, fullyQualifiedName: *text, change: *text, changes: {type: array}}
    decisions:
      type: array
      items:
        type: object
        required: [by, time, state, comment]
        properties: {by: *text, time: *whole, state: *proposalState, comment: *text}
    impacted:
      type: array
      items:
        type: object
        required: [type, fullyQualifiedName, owners]
        properties: {type: *text, fullyQualifiedName: *text, owners: *texts}
AuditPage:
  type: object
  required: [entries, cursor]
  properties:
    cursor: *maybeWhole
    entries:
      type: array
      items:
        type: object
        required: [number, time, actor, protocol, action, subject, fields, detail, id, sequence]
        properties:
          number: *whole
          time: *whole
          actor: *maybeText
          protocol: *text
          action: *text
          subject: *maybeText
          fields: *texts
          detail: *text
          id: *maybeText
          sequence: *maybeWhole
NewWebhook:
  type: object
  additionalProperties: false
  required: [name, url]
  properties: &subscription
    name: *text
    url: *text
    types: *texts
    kinds: {type: array, items: *kind}
    within: *maybeText
    allow: *texts
Webhook:
  type: object
  required: [name, url, delivered, failures, lastError]
  properties:
    <<: *subscription
    secret: *text
    delivered: *whole
    failures: *whole
    lastError: *maybeText
    givenUp: *whole
    givenUpThrough: *maybeWhole

NewLimit:
  type: object
  additionalProperties: false
  required: [kind, limit]
  properties: {kind: *text, limit: *text}
Retention:
  type: object
  required: [limits, earliestCursor, earliestTime, heldBackBy, refused, purging]
  properties:
    expired: {type: object, additionalProperties: *whole}
    limits: {type: object, additionalProperties: *text}
    earliestCursor: *whole
    earliestTime: *maybeWhole
    heldBackBy: *texts
    purging: *flag
    refused: *texts

Definition:
  type: object
  required: [name, version, removed, updatedAt, updatedBy, files]
  properties:
    name: *text
    version: *whole
    mode: &mode {enum: [enforce, warn, audit]}
    removed: *flag
    updatedAt: *whole
    updatedBy: *text
    files: &files {type: object, additionalProperties: *text}
NewModel:
  type: object
  additionalProperties: false
  required: [name, files]
  properties: {name: *text, files: *files}
NewPolicy:
  type: object
  additionalProperties: false
  required: [name, shapes]
  properties: {name: *text, shapes: *text, mode: *mode}
Addition:
  description: For a policy, it has the fields of a PolicyReport too.
  allOf: [{$ref: "#/components/schemas/Definition"}]
  required: [warnings]
  properties: {warnings: *findings}
PolicyReport:
  type: object
  required: [conforms, violations, warnings, omitted, policies, teams, domains]
  properties:
    conforms: {type: [boolean, "null"]}
    violations: *findings
    warnings: *findings
    omitted: *whole
    policies: &scores
      type: array
      items:
        type: object
        required: [name, checked, failing, score]
        properties: {name: *maybeText, checked: *whole, failing: *whole, score: {type: number}}
    teams: *scores
    domains: *scores
