apiVersion: v2
name: nulog-stream
description: Workers that parse raw log lines from Kafka into templates and parameters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
