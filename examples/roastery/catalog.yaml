# What `catagraph demo --serve` shows around the project in dbt.yaml. The roastery is made up.
- {entityType: team, name: shop, displayName: Web Shop, email: shop@roastery.example, contact: "#web-shop"}
- {entityType: team, name: platform, displayName: Data Platform, email: data@roastery.example, contact: "#data-platform"}
- {entityType: team, name: analytics, displayName: Analytics, email: analytics@roastery.example, contact: "#analytics"}
- {entityType: team, name: finance, displayName: Finance, email: finance@roastery.example}
- {entityType: team, name: growth, displayName: Growth, email: growth@roastery.example}
- {entityType: user, name: u1042, displayName: Demo Analyst, email: analyst@roastery.example, teams: [analytics]}
- {entityType: user, name: u2077, displayName: Demo Controller, email: controller@roastery.example, teams: [finance]}

- {entityType: domain, name: Sales, description: Orders and the money that they bring., owners: [finance]}
- {entityType: domain, name: Customers, description: "Who buys, and who may stop.", owners: [growth]}
- {entityType: glossary, name: Business, description: The words that the roastery reports in., owners: [finance]}
- {entityType: glossaryTerm, glossary: Business, name: Revenue, synonyms: [Turnover], description: "What customers paid, in euros, without cancelled orders."}
- {entityType: glossaryTerm, glossary: Business, name: Margin, description: Revenue less the cost of the beans.}
- {entityType: glossaryTerm, glossary: Business, name: LifetimeValue, displayName: Lifetime value, description: All revenue from one customer.}

- {entityType: databaseService, name: shop_db, displayName: Shop database, serviceType: Postgres, owners: [shop]}
- {entityType: databaseService, name: warehouse, displayName: Warehouse, serviceType: Snowflake, owners: [platform]}
- {entityType: messagingService, name: kafka, displayName: Events, serviceType: Kafka, owners: [shop]}
- {entityType: pipelineService, name: airflow, displayName: Nightly jobs, serviceType: Airflow, owners: [platform]}
- {entityType: dashboardService, name: tableau, displayName: Reports, serviceType: Tableau}
- {entityType: mlmodelService, name: mlflow, displayName: Predictions, serviceType: Mlflow}

- entityType: table
  fullyQualifiedName: shop_db.shop.public.customers
  description: Everyone who has an account in the web shop.
  columns:
    - {name: id, dataType: BIGINT, constraint: PRIMARY_KEY}
    - {name: name, dataType: TEXT, tags: [PII.Sensitive]}
    - {name: email, dataType: TEXT, tags: [PII.Sensitive]}
    - {name: country_code, dataType: TEXT}
- entityType: table
  fullyQualifiedName: shop_db.shop.public.order_items
  description: The bags of coffee in each order.
  columns:
    - {name: order_id, dataType: BIGINT}
    - {name: sku, dataType: TEXT}
    - {name: quantity, dataType: INT}
    - {name: price_cents, dataType: INT}
- {entityType: application, name: checkout, displayName: Checkout, owners: [shop]}
- {entityType: application, name: packing, displayName: Packing station, owners: [shop]}
- entityType: topic
  service: kafka
  name: orders.placed
  description: One message for each order that a customer places.
  partitions: 6
  retentionTime: 604800000
  producers: [checkout]
  consumers: [packing]
  messageSchema:
    schemaFields:
      - {name: id, dataType: LONG}
      - {name: customer, dataType: RECORD, children: [{name: id, dataType: LONG}, {name: address, dataType: STRING, tags: [PII.Sensitive]}]}
      - {name: status, dataType: STRING}
      - {name: placed_at, dataType: TIMESTAMP}
- {entityType: pipeline, fullyQualifiedName: airflow.load_shop, description: Copies the shop's data to the warehouse., scheduleInterval: "0 4 * * *"}

# Tableau names its things by ids, so people know them by their display names.
- {entityType: chart, service: tableau, name: 4be1c07a, displayName: Revenue by day, chartType: Line, owners: [finance]}
- {entityType: chart, service: tableau, name: 92d6f3e8, displayName: Margin by coffee, chartType: Bar, owners: [finance]}
- entityType: dashboard
  fullyQualifiedName: tableau.c51a77d0
  displayName: Weekly trading
  description: What the Monday meeting looks at.
  charts: [tableau.4be1c07a, tableau.92d6f3e8]
  owners: [u2077]
  domains: [Sales]
  tags: [Tier.Tier1]
- {entityType: dashboard, fullyQualifiedName: tableau.08f9b2c4, displayName: Loyal customers, domains: [Customers], tags: [Tier.Tier3]}

- entityType: mlmodel
  fullyQualifiedName: mlflow.churn
  displayName: Churn risk
  algorithm: Gradient boosting
  domains: [Customers]
  mlFeatures: [{name: orders, dataType: numerical}, {name: spend, dataType: numerical}]
