- entityType: lineage
  fromEntity: kafka."orders.created"
  toEntity: warehouse.shop.marts.fact_orders
  lineageDetails:
    pipeline: airflow.load_orders
    task: merge
    columnsLineage:
      - {fromColumns: [order_id], toColumn: order_id}
      - {fromColumns: [customer.id], toColumn: customer_id}
      - {fromColumns: [customer.email], toColumn: customer_email}
      - {fromColumns: [amount], toColumn: amount}
      - {fromColumns: [placed_at], toColumn: placed_at}

- entityType: lineage
  fromEntity: warehouse.shop.marts.fact_orders
  toEntity: warehouse.shop.marts.daily_revenue
  lineageDetails:
    sqlQuery: SELECT placed_at::date AS day, sum(amount) AS revenue FROM fact_orders GROUP BY 1
    indirectColumns: [placed_at]
    columnsLineage:
      - {fromColumns: [placed_at], toColumn: day}
      - {fromColumns: [amount], toColumn: revenue, function: sum}

- entityType: lineage
  fromEntity: warehouse.shop.marts.fact_orders
  toEntity: warehouse.shop.marts.customer_value
  lineageDetails:
    indirectColumns: [customer_id]
    columnsLineage:
      - {fromColumns: [customer_id], toColumn: customer_id}
      - {fromColumns: [customer_email], toColumn: email}
      - {fromColumns: [order_id], toColumn: orders, function: count}
      - {fromColumns: [amount], toColumn: total_spent, function: sum}

# No one has mapped the dashboard's columns, so a change to any of them may break it.
- {entityType: lineage, fromEntity: warehouse.shop.marts.daily_revenue, toEntity: bi.sales}

- entityType: lineage
  fromEntity: warehouse.shop.marts.customer_value
  toEntity: mlflow.churn
  lineageDetails:
    columnsLineage:
      - {fromColumns: [orders], toColumn: order_count}
      - {fromColumns: [total_spent], toColumn: spend}
