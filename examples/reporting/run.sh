#!/bin/sh
# Gives the shop cost centres and reports, in a catalog that is thrown away. docs/models.md explains.
set -eu
cd "$(dirname "$0")"
CATAGRAPH_DATA=$(mktemp -d)
export CATAGRAPH_DATA
unset CATAGRAPH_URL
trap 'rm -rf "$CATAGRAPH_DATA"' EXIT
set -x

catagraph ingest ../shop/metadata
catagraph model add reporting
catagraph policy add costed-reports.ttl
catagraph ingest metadata.yaml --source finance
if catagraph ingest uncosted.yaml; then exit 1; fi
catagraph impact daily_revenue
catagraph sparql costs.rq
catagraph search costCentre:CC-42
catagraph search tax office
