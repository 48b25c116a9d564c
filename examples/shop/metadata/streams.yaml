- {entityType: messagingService, name: kafka, serviceType: Kafka}
- {entityType: application, name: order-service, owners: [checkout]}
- {entityType: application, name: inventory, owners: [fulfilment]}
- {entityType: application, name: shipping, owners: [fulfilment]}

- entityType: topic
  service: kafka
  name: orders.created
  description: One message for each order that a customer places.
  owners: [checkout]
  partitions: 12
  replicationFactor: 3
  retentionTime: 604800000 # 7 days
  cleanupPolicies: [delete]
  producers: [order-service]
  consumers: [inventory, shipping, "pipeline:airflow.load_orders"]
  messageSchema:
    schemaType: Avro
    schemaText: |
      {"type": "record", "name": "OrderCreated", "fields": [
        {"name": "order_id", "type": "long"},
        {"name": "customer", "type": {"type": "record", "name": "Customer", "fields": [
          {"name": "id", "type": "long"}, {"name": "email", "type": "string"}]}},
        {"name": "amount", "type": "double"},
        {"name": "placed_at", "type": {"type": "long", "logicalType": "timestamp-millis"}}]}
    schemaFields:
      - {name: order_id, dataType: LONG}
      - name: customer
        dataType: RECORD
        children:
          - {name: id, dataType: LONG}
          - {name: email, dataType: STRING, tags: [PII.Sensitive]}
      - {name: amount, dataType: DOUBLE}
      - {name: placed_at, dataType: TIMESTAMP}

- entityType: pipeline
  fullyQualifiedName: airflow.load_orders
  description: Loads new orders into the warehouse.
  owners: [analytics]
  scheduleInterval: "*/15 * * * *"
  tasks:
    - {name: read_topic, downstreamTasks: [merge]}
    - {name: merge}
