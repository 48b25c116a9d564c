apiVersion: v2
name: catagraph
description: A metadata catalog whose store is a validated knowledge graph.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
