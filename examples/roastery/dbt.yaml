# A dbt project in brief. `catagraph demo --serve` makes from it the files that dbt would write.
# A node with `sql` is a model, and `earlier` is how a piece of that SQL read in the last release.
descriptions:
  order_id: The number on the customer's receipt.
  customer_id: The customer's account.
  sku: The code of one coffee in one size of bag.
  placed_at: When the customer paid, in UTC.
  status: One of `placed`, `shipped` and `cancelled`.
  revenue: What the customer paid, in euros.
  margin: Revenue less the cost of the beans.
  lifetime_value: The revenue of all their orders.

nodes:
  raw.orders:
    description: The orders, as the web shop announced them.
    columns: {id: bigint, customer_id: bigint, status: varchar, placed_at: timestamp}
  raw.order_items:
    description: A copy of the shop's order items.
    columns: {order_id: bigint, sku: varchar, quantity: int, price_cents: int}
  raw.customers:
    description: A copy of the shop's customers.
    columns: {id: bigint, name: varchar, email: varchar, country_code: varchar}
  seeds.coffees:
    materialized: seed
    description: What the roastery sells, and what a bag costs to make.
    columns: {sku: varchar, coffee: varchar, origin: varchar, cost: decimal}
    tests: {sku: [unique]}
  seeds.countries:
    materialized: seed
    description: The countries that the roastery ships to.
    columns: {country_code: varchar, country: varchar}

  staging.stg_orders:
    materialized: view
    description: The orders that were not cancelled.
    columns: {order_id: bigint, customer_id: bigint, placed_at: timestamp}
    tests: {order_id: [unique, not_null]}
    sql: |
      select id as order_id, customer_id, placed_at
      from {{ source('raw', 'orders') }}
      where status <> 'cancelled'
  staging.stg_order_items:
    materialized: view
    description: The order items, with prices in euros.
    columns: {order_id: bigint, sku: varchar, quantity: int, revenue: decimal}
    tests: {sku: [not_null]}
    sql: |
      select order_id, sku, quantity, quantity * price_cents / 100 as revenue
      from {{ source('raw', 'order_items') }}
  staging.stg_customers:
    materialized: view
    description: The customers, with their addresses in lower case.
    columns: {customer_id: bigint, name: varchar, email: varchar, country_code: varchar}
    tests: {customer_id: [unique], email: [not_null]}
    sql: |
      select id as customer_id, name, lower(email) as email, country_code
      from {{ source('raw', 'customers') }}

  marts.order_lines:
    materialized: table
    description: One row for each coffee in an order, with what it earned.
    meta: {owner: analytics, tier: 2}
    columns: {order_id: bigint, sku: varchar, coffee: varchar, quantity: int, revenue: decimal, margin: decimal}
    tests: {revenue: [not_null]}
    sql: |
      select
          items.order_id,
          items.sku,
          coffees.coffee,
          items.quantity,
          items.revenue,
          items.revenue - items.quantity * coffees.cost as margin
      from {{ ref('stg_order_items') }} as items
      join {{ ref('coffees') }} as coffees on coffees.sku = items.sku
  marts.orders:
    materialized: table
    description: One row for each order. **Start here** for questions about sales.
    meta: {owner: analytics, tier: 1}
    columns: {order_id: bigint, customer_id: bigint, placed_at: timestamp, bags: int, revenue: decimal, margin: decimal}
    tests: {order_id: [unique, not_null]}
    earlier: {"sum(quantity) as bags": "count(*) as bags"}
    sql: |
      -- An order with no items is a test of the checkout, so the join drops it.
      with totals as (
          select
              order_id,
              sum(quantity) as bags,
              sum(revenue) as revenue,
              sum(margin) as margin
          from {{ ref('order_lines') }}
          group by order_id
      )

      select
          orders.order_id,
          orders.customer_id,
          orders.placed_at,
          totals.bags,
          totals.revenue,
          totals.margin
      from {{ ref('stg_orders') }} as orders
      join totals on totals.order_id = orders.order_id
  marts.daily_revenue:
    materialized: table
    description: The figures that the books are closed with.
    meta: {owner: finance, tier: 1}
    columns: {day: date, order_count: int, revenue: decimal}
    tests: {day: [unique]}
    sql: |
      select cast(placed_at as date) as day, count(order_id) as order_count, sum(revenue) as revenue
      from {{ ref('orders') }}
      group by 1
  marts.coffee_margins:
    materialized: view
    description: Which coffees earn their keep.
    meta: {owner: finance, tier: 2}
    columns: {coffee: varchar, bags: int, margin: decimal}
    sql: |
      select coffee, sum(quantity) as bags, sum(margin) as margin
      from {{ ref('order_lines') }}
      group by coffee
  marts.customer_value:
    materialized: table
    description: One row for each customer who has ordered.
    meta: {owner: growth, tier: 2}
    columns: {customer_id: bigint, email: varchar, country: varchar, order_count: int, lifetime_value: decimal}
    tests: {customer_id: [unique], country: [not_null]}
    failures: {country: 14}
    earlier: {"{{ ref('countries') }}": "(select 'DE' as country_code, 'Germany' as country)"}
    sql: |
      select
          customers.customer_id,
          customers.email,
          countries.country,
          count(orders.order_id) as order_count,
          sum(orders.revenue) as lifetime_value
      from {{ ref('stg_customers') }} as customers
      join {{ ref('orders') }} as orders on orders.customer_id = customers.customer_id
      left join {{ ref('countries') }} as countries
          on countries.country_code = customers.country_code
      group by 1, 2, 3
  marts.tasting_invitations:
    materialized: view
    description: The customers who are invited to the yearly tasting.
    meta: {owner: growth, tier: 3}
    columns: {email: varchar, country: varchar}
    sql: |
      select email, country
      from {{ ref('customer_value') }}
      where lifetime_value > 500

# Who runs what, on each day.
queries:
  analyst@roastery.example:
    - select placed_at, bags, revenue from marts.orders
    - select coffee, margin from marts.coffee_margins
    - select country, avg(lifetime_value) from marts.customer_value group by 1
  controller@roastery.example:
    - select day, revenue from marts.daily_revenue
    - select sum(revenue), sum(margin) from marts.orders
