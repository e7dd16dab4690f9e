apiVersion: v2
name: codabench-operator
description: Runs Codabench submissions as Kubernetes Jobs
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [codabench, machine-learning, competitions]
