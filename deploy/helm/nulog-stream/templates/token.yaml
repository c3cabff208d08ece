{{- if and .Values.monitor.enabled (not .Values.monitor.tokenSecret) }}
{{- $name := printf "%s-monitor" (include "nulog.name" .) }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "nulog.labels" . | nindent 4 }}
data:
  # An upgrade keeps the token that is there.
  token: {{ dig "data" "token" (randAlphaNum 32 | b64enc) $existing }}
{{- end }}
