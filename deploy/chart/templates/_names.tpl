{{/* A StatefulSet's name has to leave room for a hash in a label of 63 characters. */}}
{{- define "catagraph.name" -}}
{{- $name := ternary .Release.Name (printf "%s-catagraph" .Release.Name) (contains "catagraph" .Release.Name) -}}
{{- if gt (len $name) 52 -}}
{{- printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "catagraph.selector" -}}
app.kubernetes.io/name: catagraph
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "catagraph.labels" -}}
{{ include "catagraph.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
