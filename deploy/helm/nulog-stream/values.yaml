image:
  # Required. Build it from deploy/Dockerfile and push it to your registry.
  repository: ""
  # Empty means the chart's appVersion, with -cuda after it where a pod has a GPU.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The pods' config.yaml. Any setting can stand here but a password, token or key.
config:
  kafka:
    # Required.
    bootstrap_servers: ""
    drain_seconds: 20
  topics:
    input: raw-logs
    output: parsed-logs

# Names of Secrets that exist in the namespace.
secrets:
  # With the key `password`. Also set config.kafka.login and config.kafka.username.
  password: ""
  # With the key `ca.crt`.
  ca: ""
  # With the keys `tls.crt` and `tls.key`, for mutual TLS.
  clientCertificate: ""

worker:
  # More than the input has partitions adds nothing.
  replicas: 2
  gpu: false
  # The limit leaves room for a trainer, which runs as a second process.
  resources:
    requests: {cpu: "1", memory: 1536Mi}
    limits: {memory: 3Gi}
  nodeSelector: {}
  tolerations: []
  extraEnv: []

# A pod that does all the retraining. Without it, one of the workers does.
trainer:
  enabled: false
  gpu: false
  resources:
    requests: {cpu: "1", memory: 1536Mi}
    limits: {memory: 3Gi}
  nodeSelector: {}
  tolerations: []
  extraEnv: []

# `nulog monitor`: it writes log-alerts, and serves the page on the Service <name>-monitor.
monitor:
  enabled: true
  # A Secret whose key `token` is the page's password. Empty makes one, named <name>-monitor.
  # Give your own if you deploy with `helm template`, which would make a new one each time.
  tokenSecret: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  extraEnv: []

disruptionBudget:
  enabled: true

networkPolicy:
  enabled: true
  # Who may scrape /metrics. It holds counts, and no log text.
  metricsFrom:
    - namespaceSelector: {}
  # Who may reach the monitor's page, besides `kubectl port-forward`. They need its token too.
  pageFrom:
    - podSelector: {}
  # Where the pods may connect besides DNS. Empty means anywhere, as brokers advertise
  # addresses and ports of their own. Egress rules here narrow that.
  kafkaEgress: []

# Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  # Messages of lag for each worker. A healthy worker is thousands behind between commits, so
  # KEDA's own default of 10 would always ask for the most replicas.
  lagThreshold: 100000
  # A TriggerAuthentication, for a secured cluster.
  authenticationRef: ""

# Need the Prometheus operator.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}

# A ConfigMap that Grafana's sidecar picks up.
dashboard:
  enabled: false
