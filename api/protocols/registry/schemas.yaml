# The bodies of the registry's routes, for the OpenAPI document.

registry.Error:
  type: object
  required: [error_code, message]
  properties:
    error_code: &whole {type: integer}
    message: &text {type: string}
    conflicts: &conflicts
      type: array
      items:
        type: object
        required: [path, reason]
        properties: {path: &texts {type: array, items: *text}, reason: *text}
    impacted: &impacted {type: array, items: {$ref: "#/components/schemas/Asset"}}
registry.Request:
  type: object
  required: [schema]
  properties: &content
    schema: *text
    schemaType: {enum: [AVRO, JSON, PROTOBUF]}
    references:
      type: array
      items:
        type: object
        required: [name, subject, version]
        properties: {name: *text, subject: *text, version: *whole}
    metadata: {type: object}
    ruleSet: {type: object}
    id: *whole
    version: *whole
    guid: *text
registry.Registered:
  type: object
  required: [id, guid, version]
  properties: {id: *whole, guid: *text, version: *whole}
registry.Schema:
  type: object
  required: [id, guid, schemaType, schema]
  properties: {<<: *content, maxId: *whole}
registry.Version:
  type: object
  required: [subject, version, id, guid, schemaType, schema]
  properties: {<<: *content, subject: *text, ts: *whole, deleted: {type: boolean}}
registry.Verdict:
  type: object
  required: [is_compatible, messages]
  properties:
    is_compatible: {type: boolean}
    messages: *texts
    conflicts: *conflicts
    impacted: *impacted
registry.Config:
  type: object
  properties:
    compatibility: {type: [string, "null"]}
    compatibilityLevel: {type: [string, "null"]}
    compatibilityGroup: {type: [string, "null"]}
    normalize: {type: [boolean, "null"]}
registry.Mode:
  type: object
  required: [mode]
  properties: {mode: *text}
