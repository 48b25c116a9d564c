select day, sum(amount) as revenue, count(coupon) as coupons
from {{ ref('orders') }}
group by day
