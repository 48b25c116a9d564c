# The policy refuses this, because the table has no cost centre.
- {entityType: lineage, fromEntity: warehouse.shop.marts.customer_value, toEntity: bi.vat_return}
