image: {repository: example/catagraph, tag: "1.0", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
replicas: 5
ledger: {secretName: database, secretKey: uri}
key: {secretName: encryption, secretKey: current}
storage: {size: 50Gi, className: fast}
publicUrl: https://catalog.example.com:8443/
service: {type: NodePort, port: 443, annotations: {team: data}}
ingress: {enabled: true, className: outer, tlsSecretName: outer, annotations: {team: data}}
tlsSecretName: inner
startupSeconds: 7201
drainSeconds: 120
maxUnavailable: 2
resources: {limits: {memory: 8Gi}}
env: [{name: CATAGRAPH_QUERY_WORKERS, value: "2"}]
envFrom: [{secretRef: {name: passwords}}]
volumes: [{name: sources, configMap: {name: sources}}]
volumeMounts: [{name: sources, mountPath: /sources}]
podSecurityContext: {runAsUser: 20000}
serviceAccountName: crawler
podLabels: {team: data}
podAnnotations: {team: data}
nodeSelector: {disk: ssd}
tolerations: [{key: data, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: home, operator: Exists}]}]
