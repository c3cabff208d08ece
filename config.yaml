# Every setting, at its default. The environment overrides this file:
# kafka.bootstrap_servers is NULOG_KAFKA__BOOTSTRAP_SERVERS. Lists are JSON there.

kafka:
  # Brokers as host:port, separated by commas.
  bootstrap_servers: 127.0.0.1:9092
  # The consumer group that workers share. Empty means nulog-<topics.output>.
  group_id: ''
  # How long a command tries to reach a broker when it starts.
  connect_seconds: 10
  # Whether records, dead letters, counts and offsets commit in one transaction.
  exactly_once: false
  # How long a silent worker keeps its partitions. Null leaves it to a broker that has KIP-848,
  # where it is usually 45, and is 20 elsewhere. A number selects the classic group protocol.
  takeover_seconds: null
  # How long a batch may take to finish once the worker stops or loses a partition.
  # A transaction may stay open this long too.
  drain_seconds: 20
  # The most that the brokers take in one request, if that is less than a topic's own limit.
  # Null means 1046528 on Event Hubs, and no such limit elsewhere.
  largest_write_bytes: null
  # Whether to use TLS. Null means yes as soon as a login or a TLS file is set.
  tls: null
  # The certificates to trust, as PEM. Empty means the system's.
  tls_ca_file: ''
  # Whether to check the brokers' certificates and names.
  tls_verify: true
  # Our own certificate, for mutual TLS.
  tls_cert_file: ''
  # Its unencrypted key, unless the certificate's file holds it.
  tls_key_file: ''
  # plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam. Empty means none.
  login: ''
  # Who logs in. With token_url, the client's id, and the password is the client's secret.
  username: ''
  # Give it as NULOG_KAFKA__PASSWORD, or use password_file.
  password: ''
  # A file that holds the password. Like every file here, it is read again when it changes.
  password_file: ''
  # For oauthbearer: a file that holds the token, which something else keeps fresh.
  token_file: ''
  # For oauthbearer, in place of the file: an OIDC endpoint for client credentials.
  token_url: ''
  # The scope to ask it for.
  token_scope: ''
  # The audience to ask it for.
  token_audience: ''
  # What the brokers want beside the token, such as Confluent Cloud's logicalCluster.
  token_extensions: {}
  # For aws-msk-iam. Empty means the one in the brokers' names.
  aws_region: ''

topics:
  # Raw log lines: one topic, or several with commas. They must exist; the others are created.
  input: raw-logs
  # One record for each event.
  output: parsed-logs
  # Values that could not become records. Empty means <output>-dead.
  dead: ''
  # The catalog. Empty means log-templates, or <output>-templates for another output.
  templates: ''
  # Lines kept for retraining. Empty means <output>-sample.
  sample: ''
  # Model versions. Empty means <output>-models.
  models: ''
  # Lines by template, service and window, for the monitor. Empty means <output>-counts.
  counts: ''
  # The monitor's alerts. Empty means log-alerts, or <output>-alerts for another output.
  alerts: ''
  # The changelog of the monitor's windows. Empty means <output>-monitor-windows.
  monitor_windows: ''
  # The changelog of all else that it knows. Empty means <output>-monitor-state.
  monitor_state: ''

input:
  # auto; message, for bare messages; or a layout such as "<Date> <Time> <Level>: <Content>".
  format: auto
  # The key of the message in JSON and logfmt, tried before the usual ones. Dots nest.
  message_field: ''
  # The same for single services, by their names.
  message_fields: {}
  # The key of the time, tried before the usual ones.
  time_field: ''
  # The key of the service's name, tried before the usual ones.
  service_field: ''
  # The service of lines that name none.
  service: ''
  # The zone of times that state none, such as Europe/Paris.
  timezone: UTC
  # How to read a date such as 01/02/03. Empty reads only those that can mean one day.
  date_order: ''
  # How long an event takes further lines, on Kafka and stdin. 0 holds nothing back.
  join_wait_ms: 150
  # What to hide in records: credentials, emails, cards, ips, or param:NAME for a parameter.
  mask: []
  # With a key, each hidden value gets a pseudonym. Give it as NULOG_INPUT__MASK_KEY.
  mask_key: ''
  # How many cores a command shares large files among. 0 takes what there is, up to 8.
  cores: 0

output:
  # json, or otlp for OpenTelemetry's protobuf. See docs/opentelemetry.md.
  format: json
  # Which records to drop or sample. The first that matches decides. See docs/volume.md.
  # For example: - {match: {level: "<=info"}, keep_per_minute: 100}
  rules: []
  # Keys that records go without, such as message or fields.kubernetes.labels.
  leave_out: []

metrics:
  # Counters and histograms made from lines, for /metrics. See docs/metrics.md. For example:
  # - {name: request_seconds, match: {template: answered}, histogram: ms, labels: [status]}
  rules: []
  # The most sets of labels of one metric. Further lines are counted under "(other)".
  max_series: 2000

batch:
  # A batch goes out when it has this many messages.
  max_messages: 2000
  # Or when its first message has waited this long.
  max_wait_ms: 20

model:
  # auto (CUDA if present, else the CPU), cpu, cuda or cuda:N.
  device: auto
  # Templates that win over learned ones, such as "Order <id> was declined with code 51".
  pinned_templates: []
  # Memory for remembered verdicts. It changes speed, never an answer.
  memo_megabytes: 128

retrain:
  # Whether this worker may become the trainer. It feeds the sample either way.
  enabled: true
  # Retrain this often while lines arrive.
  interval_seconds: 900
  # Retrain early once this many lines had a template that the catalog lacks.
  new_lines: 1000
  # The least time from one retrain to an early one.
  min_gap_seconds: 60

http:
  # The address that /healthz, /readyz and /metrics listen on.
  host: 127.0.0.1
  # Their port. 0 takes any free one.
  port: 9464

monitor:
  # The address that the page listens on. It shows log text, so off loopback it needs a token.
  host: 127.0.0.1
  # The page's password. Give it as NULOG_MONITOR__TOKEN.
  token: ''
  # Its port. 0 takes any free one.
  port: 9465
  # Names that the page may be opened under, besides localhost and IP addresses.
  allowed_hosts: []
  # Lines are counted and judged in windows this long. Workers and monitor must agree on it.
  window_seconds: 60
  # How long a window waits for lines that are still on their way to Kafka.
  grace_seconds: 10
  # How many windows of history the stream, and each template, needs before it is judged.
  learning_windows: 15
  # A spike is at least this many times a template's usual count.
  spike_factor: 5
  # And at least this many lines in one window.
  spike_lines: 30

alerts:
  # Who is told of the monitor's alerts, by a name of your choice. See docs/alerting.md.
  # For example: oncall: {kind: alertmanager, url: "http://alertmanager:9093"}
  receivers: {}
  # Where people open the monitor's page, for links. Empty means where it listens.
  page_url: ''
