apiVersion: v1
kind: Service
metadata:
  name: {{ include "catagraph.name" . }}
  labels: {{- include "catagraph.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "catagraph.selector" . | nindent 4 }}
  ports:
    - name: {{ ternary "http" "https" (empty .Values.tlsSecretName) }}
      port: {{ .Values.service.port }}
      targetPort: http
---
# Lists each node, ready or not, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "catagraph.name" . }}-nodes
  labels: {{- include "catagraph.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "catagraph.selector" . | nindent 4 }}
  ports:
    - {name: node, port: 8585, targetPort: http}
