apiVersion: v1
kind: Service
metadata:
  name: {{ include "nulog.name" . }}
  labels: {{- include "nulog.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "nulog.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ (include "nulog.config" . | fromYaml).http.port }}, targetPort: http}
