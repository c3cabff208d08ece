apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "nulog.name" . }}
  labels: {{- include "nulog.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "nulog.config" . | nindent 4 }}
