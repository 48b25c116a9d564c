{{- if and (gt (int .Values.replicas) 1) (not .Values.ledger.secretName) }}
{{- fail "Several replicas need one ledger. Set ledger.secretName, or replicas=1 for SQLite." }}
{{- end }}
{{- $owners := dict
  "CATAGRAPH_LEDGER" "ledger.secretName"
  "CATAGRAPH_KEY" "key.secretName"
  "CATAGRAPH_DRAIN_SECONDS" "drainSeconds"
  "CATAGRAPH_PUBLIC_URL" "publicUrl"
  "CATAGRAPH_TLS_CERT" "tlsSecretName"
  "CATAGRAPH_TLS_KEY" "tlsSecretName"
  "CATAGRAPH_HOST" "service"
  "CATAGRAPH_PORT" "service.port"
  "CATAGRAPH_DATA" "storage"
}}
{{- range .Values.env }}
{{- if hasKey $owners .name }}
{{- fail (printf "env has %s, which the chart sets. Use the value %s." .name (get $owners .name)) }}
{{- end }}
{{- end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tlsSecretName) }}
{{- /* Seconds for the Service to stop sending requests, and after the drain, to close the graph. */}}
{{- $leaving := 5 }}
{{- $closing := 15 -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "catagraph.name" . }}
  labels: {{- include "catagraph.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "catagraph.name" . }}-nodes
  # No node waits for another to start. An upgrade still takes them one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "catagraph.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "catagraph.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      # Their variables, such as CATAGRAPH_PORT, would pass for settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ add $leaving .Values.drainSeconds $closing }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "catagraph.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: catagraph
          {{- $repository := required "Set image.repository to where you pushed the image." .Values.image.repository }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          ports:
            - {name: http, containerPort: 8585}
          env:
            # Not the volume's root, which others may read.
            - {name: CATAGRAPH_DATA, value: /data/catalog}
            - {name: CATAGRAPH_PORT, value: "8585"}
            - {name: CATAGRAPH_DRAIN_SECONDS, value: {{ int .Values.drainSeconds | quote }}}
            {{- with .Values.ledger.secretName }}
            - name: CATAGRAPH_LEDGER
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.ledger.secretKey }}}
            {{- end }}
            {{- with .Values.key.secretName }}
            - name: CATAGRAPH_KEY
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.key.secretKey }}}
            {{- end }}
            {{- with .Values.publicUrl }}
            - {name: CATAGRAPH_PUBLIC_URL, value: {{ quote . }}}
            {{- end }}
            {{- if .Values.tlsSecretName }}
            - {name: CATAGRAPH_TLS_CERT, value: /tls/tls.crt}
            - {name: CATAGRAPH_TLS_KEY, value: /tls/tls.key}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          envFrom: {{- toYaml .Values.envFrom | nindent 12 }}
          startupProbe:
            httpGet: {path: /health/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: {{ div (add .Values.startupSeconds 4) 5 }}
          readinessProbe:
            httpGet: {path: /health/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health/live, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ quote $leaving }}]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tlsSecretName }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.tlsSecretName }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.storage.size }}
