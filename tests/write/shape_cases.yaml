# One record for each shape, which breaks it when added to fixtures/everything.yaml.
Owner: {record: {entityType: metric, name: m, owners: [wh.db]}, path: /owners/0, says: "an owner must be a user or a team, but this is the database wh.db."}
Tag: {record: {entityType: metric, name: m, tags: [Tier]}, path: /tags/0}
Mask: {record: {entityType: table, fullyQualifiedName: wh.db.public.t, columns: [{name: c, masks: [core]}]}, path: /columns/0/masks/0}
Domain: {record: {entityType: metric, name: m, domains: [Retail, core]}, path: /domains/1}
DataProduct: {record: {entityType: metric, name: m, dataProducts: [core]}, path: /dataProducts/0}
Expert: {record: {entityType: domain, name: d, experts: [core]}, path: /experts/0}
Reviewer: {record: {entityType: glossary, name: g, reviewers: [Retail]}, path: /reviewers/0}
Membership: {record: {entityType: user, name: u, teams: [unknown]}, path: /teams/0}
Member: {record: {entityType: team, name: t, users: [core]}, path: /users/0}
ParentTeam: {record: {entityType: team, name: t, parents: [unknown]}, path: /parents/0}
RelatedTerm: {record: {entityType: glossaryTerm, glossary: Words, name: t, relatedTerms: [Tier.Tier1]}, path: /relatedTerms/0}
Broader: {record: {entityType: glossaryTerm, glossary: Words, name: t, broaderTerms: [till]}, path: /broaderTerms/0}
RelatedMetric: {record: {entityType: metric, name: m, relatedMetrics: [till]}, path: /relatedMetrics/0}
Chart: {record: {entityType: dashboard, service: bi, name: d, charts: [bi.overview]}, path: /charts/0}
ShownOn: {record: {entityType: chart, service: bi, name: c, dashboards: [bi.trend]}, path: /dashboards/0}
DataModel: {record: {entityType: dashboard, service: bi, name: d, dataModels: [bi.trend]}, path: /dataModels/0}
PrimaryModel: {record: {entityType: aiApplication, name: a, primaryModel: bi.trend}, path: /primaryModel}
UsedModel: {record: {entityType: aiApplication, name: a, modelConfigurations: [{model: bi.trend}]}, path: /modelConfigurations/0/model}
Prompt: {record: {entityType: aiApplication, name: a, promptTemplates: [bi.trend]}, path: /promptTemplates/0}
KnowledgeBase: {record: {entityType: aiApplication, name: a, knowledgeBases: [core]}, path: /knowledgeBases/0}
Monitor: {record: {entityType: mlmodel, service: mlflow, name: m, dashboard: bi.trend}, path: /dashboard}
Producer: {record: {entityType: topic, service: kafka, name: t, producers: ["metric:margin"]}, path: /producers/0}
Consumer: {record: {entityType: topic, service: kafka, name: t, consumers: ["team:core"]}, path: /consumers/0}
ContractFor: {record: {entityType: dataContract, name: c, entity: core}, path: /entity}
QueryUser: {record: {entityType: query, service: wh, name: q, users: [core]}, path: /users/0}
Reads: {record: {entityType: query, service: wh, name: q, queryUsedIn: [core]}, path: /queryUsedIn/0}
DistinctNames:
  record: {entityType: table, fullyQualifiedName: wh.db.public.t, columns: [{name: s, children: [{name: a}, {name: b}, {name: a}]}]}
  path: /columns/0/children/2/name
  says: '"a": two siblings have this name. Rename or remove one.'
ConstrainedColumn:
  record: {entityType: table, fullyQualifiedName: wh.db.public.t, columns: [{name: key}], tableConstraints: [{constraintType: UNIQUE, columns: [key, kei]}]}
  path: /tableConstraints/0/columns/1
ReferredColumn:
  record: {entityType: table, fullyQualifiedName: wh.db.public.t, columns: [{name: a}], tableConstraints: [{constraintType: FOREIGN_KEY, columns: [a], referredColumns: [wh.db.public.customers.regoin]}]}
  path: /tableConstraints/0/referredColumns/0
  says: 'a foreign key must point at columns that exist, but the table wh.db.public.customers has no "regoin". Did you mean "region"?'
ConstraintOnOwnTable:
  record: {entityType: table, fullyQualifiedName: wh.db.public.t, tableConstraints: [{constraintType: UNIQUE, columns: [wh.db.public.customers.id]}]}
  path: ""
ForeignKey:
  record: {entityType: table, fullyQualifiedName: wh.db.public.t, columns: [{name: a}], tableConstraints: [{constraintType: FOREIGN_KEY, columns: [a]}]}
  path: /tableConstraints/0
  warns: true
DownstreamTask: {record: {entityType: pipeline, service: airflow, name: p, tasks: [{name: a, downstreamTasks: [b]}]}, path: /tasks/0/downstreamTasks/0}
Upstream: {record: {entityType: lineage, fromEntity: core, toEntity: till}, path: /fromEntity}
Downstream: {record: {entityType: lineage, fromEntity: till, toEntity: "databaseService:wh"}, path: /toEntity}
Maker: {record: {entityType: lineage, fromEntity: till, toEntity: margin, lineageDetails: {pipeline: [revenue]}}, path: /lineageDetails/pipeline/0}
MakerTask: {record: {entityType: lineage, fromEntity: till, toEntity: margin, lineageDetails: {pipeline: airflow.load, task: [none]}}, path: /lineageDetails/task/0}
FromColumn:
  record: {entityType: lineage, fromEntity: wh.db.public.orders, toEntity: bi.model.sales, lineageDetails: {columnsLineage: [{fromColumns: [none], toColumn: total}]}}
  path: /lineageDetails/columnsLineage/0/fromColumns/0
ToColumn:
  record: {entityType: lineage, fromEntity: wh.db.public.orders, toEntity: bi.model.sales, lineageDetails: {columnsLineage: [{fromColumns: [id], toColumn: bi.model.sales.none}]}}
  path: /lineageDetails/columnsLineage/0/toColumn
IndirectColumn:
  record: {entityType: lineage, fromEntity: wh.db.public.orders, toEntity: bi.model.sales, lineageDetails: {indirectColumns: [none]}}
  path: /lineageDetails/indirectColumns/0
ReadColumn:
  record: {entityType: lineage, fromEntity: wh.db.public.orders, toEntity: bi.model.sales, lineageDetails: {readColumns: [none]}}
  path: /lineageDetails/readColumns/0
ReadColumnAtStart:
  record: {entityType: lineage, fromEntity: wh.db.public.orders, toEntity: bi.model.sales, lineageDetails: {readColumns: [wh.db.public.customers.id]}}
  path: ""
FromColumnAtStart:
  record: {entityType: lineage, fromEntity: wh.db.public.orders, toEntity: bi.model.sales, lineageDetails: {columnsLineage: [{fromColumns: [id, wh.db.public.customers.id], toColumn: total}]}}
  path: ""
ToColumnAtEnd:
  record: {entityType: lineage, fromEntity: wh.db.public.orders, toEntity: bi.model.sales, lineageDetails: {columnsLineage: [{fromColumns: [id], toColumn: wh.db.public.orders.buyer}]}}
  path: ""
IndirectColumnAtStart:
  record: {entityType: lineage, fromEntity: wh.db.public.orders, toEntity: bi.model.sales, lineageDetails: {indirectColumns: [wh.db.public.customers.id]}}
  path: ""
NoTeamCycle: {record: {entityType: team, name: company, parents: [core]}, path: ""}
ExclusiveTags:
  record: {entityType: table, fullyQualifiedName: wh.db.public.t, columns: [{name: a, tags: [PII.None, Tier.Tier1, PII.Sensitive]}]}
  path: /columns/0/tags
  says: PII.None and PII.Sensitive exclude each other. Remove one.
Replacement: {record: {entityType: metric, name: m, deprecated: true, replacedBy: core}, path: /replacedBy}
NoReplacementCycle: {record: {entityType: table, fullyQualifiedName: wh.db.public.customers, deprecated: true, replacedBy: wh.db.public.orders, columns: [{name: id}, {name: region}]}, path: ""}
DeprecationFlag: {record: {entityType: metric, name: m, deprecationNote: Old.}, path: /deprecated, warns: true}
InSyncReplicas: {record: {entityType: topic, service: kafka, name: t, replicationFactor: 1, minimumInSyncReplicas: 2}, path: /minimumInSyncReplicas, warns: true}
Email: {record: {entityType: user, name: u, email: nowhere}, path: /email, warns: true}
TestDefinition: {record: {entityType: testCase, entity: wh.db.public.orders, name: t, testDefinition: core}, path: /testDefinition}
TestedColumn: {record: {entityType: testCase, entity: wh.db.public.orders, name: t, column: none}, path: /column}
TestedColumnOfAsset: {record: {entityType: testCase, entity: wh.db.public.orders, name: t, column: wh.db.public.customers.id}, path: ""}
SuiteMember: {record: {entityType: testSuite, name: s, tests: [core]}, path: /tests/0}
