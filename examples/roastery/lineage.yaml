# How data gets into the dbt project, and where it goes from there.
- entityType: lineage
  fromEntity: kafka."orders.placed"
  toEntity: warehouse.roastery.raw.orders
  lineageDetails:
    pipeline: airflow.load_shop
    columnsLineage:
      - {fromColumns: [id], toColumn: id}
      - {fromColumns: [customer.id], toColumn: customer_id}
      - {fromColumns: [status], toColumn: status}
      - {fromColumns: [placed_at], toColumn: placed_at}
- entityType: lineage
  fromEntity: shop_db.shop.public.customers
  toEntity: warehouse.roastery.raw.customers
  lineageDetails:
    pipeline: airflow.load_shop
    columnsLineage:
      - {fromColumns: [id], toColumn: id}
      - {fromColumns: [name], toColumn: name}
      - {fromColumns: [email], toColumn: email}
      - {fromColumns: [country_code], toColumn: country_code}
- entityType: lineage
  fromEntity: shop_db.shop.public.order_items
  toEntity: warehouse.roastery.raw.order_items
  lineageDetails:
    pipeline: airflow.load_shop
    columnsLineage:
      - {fromColumns: [order_id], toColumn: order_id}
      - {fromColumns: [sku], toColumn: sku}
      - {fromColumns: [quantity], toColumn: quantity}
      - {fromColumns: [price_cents], toColumn: price_cents}
- {entityType: lineage, fromEntity: warehouse.roastery.marts.daily_revenue, toEntity: "chart:tableau.4be1c07a"}
- {entityType: lineage, fromEntity: warehouse.roastery.marts.coffee_margins, toEntity: "chart:tableau.92d6f3e8"}
- {entityType: lineage, fromEntity: warehouse.roastery.marts.customer_value, toEntity: "dashboard:tableau.08f9b2c4"}
- entityType: lineage
  fromEntity: warehouse.roastery.marts.customer_value
  toEntity: mlflow.churn
  lineageDetails:
    columnsLineage:
      - {fromColumns: [order_count], toColumn: orders}
      - {fromColumns: [lifetime_value], toColumn: spend}
