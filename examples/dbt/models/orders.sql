select id, day, amount, coupon from {{ ref('raw_orders') }}
