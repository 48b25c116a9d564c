# Who owns what. The shop and its teams are made up.
- {entityType: team, name: checkout, email: checkout@shop.example, contact: "#checkout"}
- {entityType: team, name: fulfilment, email: fulfilment@shop.example}
- {entityType: team, name: analytics, email: analytics@shop.example, contact: "#analytics"}
- {entityType: team, name: finance, email: finance@shop.example}
- {entityType: team, name: data-science, email: ml@shop.example}

- entityType: domain
  name: Sales
  description: Orders and the money that they bring.
  owners: [finance]

- {entityType: glossary, name: Business, description: The words that the shop reports in.}
- entityType: glossaryTerm
  glossary: Business
  name: Revenue
  description: What customers paid for their orders, before refunds.
  synonyms: [Turnover]
