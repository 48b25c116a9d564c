models:
  - name: daily_revenue
    config:
      meta: {owner: analytics}

exposures:
  - name: sales
    type: dashboard
    owner: {name: finance, email: finance@shop.example}
    depends_on: [ref('daily_revenue')]
