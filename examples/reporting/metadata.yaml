- entityType: table
  fullyQualifiedName: warehouse.shop.marts.daily_revenue
  extension: {costCentre: CC-42, paidBy: finance}

- entityType: report
  fullyQualifiedName: bi.vat_return
  owners: [finance]
  frequency: Quarterly
  regulator: Tax office
  figuresFrom: [warehouse.shop.marts.daily_revenue]
