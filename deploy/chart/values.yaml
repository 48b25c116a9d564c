# See docs/operations.md.

image:
  # Required. No image is published: build the Dockerfile, and push it to a registry of yours.
  repository: ""
  # If empty, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 3

ledger:
  # A Secret that holds the database's URL. Without one, a single replica keeps its ledger in
  # SQLite, on its volume.
  secretName: ""
  secretKey: url

key:
  # A Secret that holds the key which encrypts passwords and webhooks. See docs/secrets.md. Without
  # one, nodes on PostgreSQL refuse to store those, and a replica on SQLite makes one on its volume.
  secretName: ""
  secretKey: key

# Each node's volume. Kubernetes does not let an upgrade change these.
storage:
  size: 20Gi
  className: ""

# The address that browsers use, as https://catalog.example.com.
publicUrl: ""

service:
  type: ClusterIP
  port: 8585
  annotations: {}

# For the host of publicUrl.
ingress:
  enabled: false
  className: ""
  tlsSecretName: ""
  annotations: {}

# A Secret of type kubernetes.io/tls, with which the nodes themselves speak TLS.
tlsSecretName: ""

# How long a node may take to become ready. A new one first builds the whole graph.
startupSeconds: 3600
# How long a node that is stopped waits for requests under way.
drainSeconds: 25
# How many nodes an eviction may leave unavailable.
maxUnavailable: 1

# The limit leaves room for four SPARQL queries of 1 GiB each.
resources:
  requests:
    cpu: "1"
    memory: 2Gi
  limits:
    memory: 6Gi

# Other settings of the server, and the files that they name, as a pod's spec has them.
env: []
envFrom: []
volumes: []
volumeMounts: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

serviceAccountName: ""
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
