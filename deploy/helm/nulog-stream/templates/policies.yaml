{{- if .Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "nulog.name" . }}
  labels: {{- include "nulog.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nulog.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "nulog.name" . }}
  labels: {{- include "nulog.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "nulog.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.kafkaEgress }}, Egress{{ end }}]
  ingress:
    {{- with .Values.networkPolicy.metricsFrom }}
    - from: {{ toJson . }}
      ports: [{port: http}]
    {{- end }}
    {{- with .Values.networkPolicy.pageFrom }}
    - from: {{ toJson . }}
      ports: [{port: page}]
    {{- end }}
  {{- with .Values.networkPolicy.kafkaEgress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
