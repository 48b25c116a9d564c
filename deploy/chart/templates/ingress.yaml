{{- if .Values.ingress.enabled -}}
{{- $url := required "An ingress needs publicUrl, as https://catalog.example.com." .Values.publicUrl }}
{{- $host := (urlParse (lower $url)).hostname -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "catagraph.name" . }}
  labels: {{- include "catagraph.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.ingress.annotations | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "catagraph.name" . }}
                port: {number: {{ .Values.service.port }}}
{{- end }}
