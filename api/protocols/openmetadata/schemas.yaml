# The bodies under /api/v1/ that are not entities, for the OpenAPI document.

om.Object: &object {type: object}
om.Version: {type: object, required: [version], properties: {version: &text {type: string}}}
om.ConnectionTest:
  {type: object, required: [name, steps], properties: {name: *text, steps: {type: array}}}
om.Reference:
  type: object
  required: [id, type]
  properties: {id: &id {type: string, format: uuid}, type: *text, name: *text, fullyQualifiedName: *text}
om.TermRelation:
  type: object
  required: [term]
  properties: {term: &reference {$ref: "#/components/schemas/om.Reference"}}
om.TagLabel:
  type: object
  required: [tagFQN]
  properties:
    tagFQN: *text
    source: {enum: [Classification, Glossary]}
    labelType: {enum: [Manual, Propagated, Automated, Derived, Generated]}
    state: {enum: [Suggested, Confirmed]}
    reason: *text
om.Paging:
  type: object
  required: [total]
  properties: {total: &whole {type: integer}, after: *text, before: *text}
om.Patch:
  type: array
  items:
    type: object
    required: [op, path]
    properties: {op: {enum: [add, remove, replace, move, copy, test]}, path: *text, from: *text, value: {}}
om.TestCaseResult:
  type: object
  required: [timestamp, testCaseStatus]
  properties:
    timestamp: *whole
    testCaseStatus: {enum: [Success, Failed, Aborted, Queued]}
    result: *text
    testResultValue: {type: array, items: {type: object, properties: {name: *text, value: *text}}}
    passedRows: *whole
    failedRows: *whole
om.Restoring: {type: object, required: [id], properties: {id: *id}}
om.Stale:
  type: object
  additionalProperties: false
  required: [scopeFqn, scopeEntityType]
  properties:
    scopeFqn: *text
    scopeEntityType: *text
    seenFqns: &texts {type: array, items: *text}
    recursive: &flag {type: boolean}
    dryRun: *flag
    hardDelete: *flag
om.BulkResult:
  type: object
  required: [status, numberOfRowsProcessed, numberOfRowsPassed, numberOfRowsFailed]
  properties:
    status: {enum: [success, partialSuccess, failure]}
    numberOfRowsProcessed: *whole
    numberOfRowsPassed: *whole
    numberOfRowsFailed: *whole
    successRequest: &rows
      type: array
      items: {type: object, properties: {request: *text, status: *whole, message: *text}}
    failedRequest: *rows

om.Versions:
  type: object
  required: [entityType, versions]
  properties: {entityType: *text, versions: *texts}
om.ChangeDescription:
  type: object
  properties:
    previousVersion: &number {type: number}
    fieldsAdded: &changes
      type: array
      items: {type: object, required: [name], properties: {name: *text, oldValue: {}, newValue: {}}}
    fieldsUpdated: *changes
    fieldsDeleted: *changes
om.Events:
  type: object
  required: [data, paging]
  properties:
    paging: {$ref: "#/components/schemas/om.Paging"}
    data:
      type: array
      items:
        type: object
        required: [id, eventType, entityType, entityId, timestamp]
        properties:
          id: *id
          eventType: *text
          entityType: *text
          entityId: *id
          entityFullyQualifiedName: *text
          timestamp: *whole
          userName: *text
          previousVersion: *number
          currentVersion: *number
          changeDescription: {$ref: "#/components/schemas/om.ChangeDescription"}

om.LineageDetails:
  type: object
  properties:
    description: *text
    sqlQuery: *text
    source: *text
    pipeline: *reference
    columnsLineage:
      type: array
      items: {type: object, properties: {fromColumns: *texts, toColumn: *text, function: *text}}
om.EdgeAnswer:
  type: object
  required: [edge]
  properties: {edge: &details {$ref: "#/components/schemas/om.LineageDetails"}}
om.AddLineage:
  type: object
  required: [edge]
  properties:
    edge:
      type: object
      required: [fromEntity, toEntity]
      properties:
        {fromEntity: *reference, toEntity: *reference, description: *text, lineageDetails: *details}
om.Lineage:
  type: object
  required: [entity, nodes, upstreamEdges, downstreamEdges]
  properties:
    entity: *reference
    nodes: {type: array, items: *reference}
    upstreamEdges: &edges
      type: array
      items: {type: object, properties: {fromEntity: *id, toEntity: *id, lineageDetails: *details}}
    downstreamEdges: *edges

om.Hits:
  type: object
  required: [hits]
  properties:
    hits:
      type: object
      required: [total, hits]
      properties:
        total: {type: object, properties: {value: *whole, relation: {enum: [eq, gte]}}}
        hits:
          type: array
          items: {type: object, properties: {_index: *text, _id: *id, _source: *object, sort: *texts}}
