image: {repository: codabench-operator, tag: '', pullPolicy: IfNotPresent}
imagePullSecrets: []
queues: {}
policy:
  confidential: false
  upload: {logs: true, predictions: true, detailedResults: true, scoringOutput: true}
  network: {mode: Internet}
  requireApproval: false
  mirrorLogs: true
  confidentialDuringScoring: false
allow:
  hosts: []
  images: []
  claims: []
defaults:
  ingestion:
    timeLimitSeconds: 600
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 8Gi}
  scoring:
    timeLimitSeconds: 600
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 8Gi}
  placement: {}
  volumes: {}
  imagePullPolicy: ''
  priorityClassName: ''
runs:
  restricted: false
  user: 65532
  runtimeClassName: ''
  labels: {}
  annotations: {}
  proxy: {http: '', https: '', noProxy: ''}
  runnerResources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
workspace: {size: 20Gi, storageClassName: ''}
archive: {size: 50Gi, storageClassName: '', existingClaim: '', outputQuota: 30Gi, retentionDays: 0.0}
cache: {enabled: true, hostPath: /var/lib/codabench-operator, size: 50Gi}
cleanup: {enabled: true, afterSeconds: 120, expireAfterSeconds: 604800}
limits: {maxRunning: 20, retries: 3, logSize: 64Mi, entries: 2000000}
timeouts: {queue: 345600, unschedulable: 300, quota: 3600, storage: 120, imagePull: 45, preparation: 7200, entrypoint: 120,
  download: 60, upload: 21600, isolation: 20, node: 60, scoring: 86400, approval: 345600, deletion: 60}
proxy: {http: '', https: '', noProxy: ''}
caBundle: {pem: '', configMapName: ''}
networkPolicy:
  dns:
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    podSelector:
      matchLabels: {k8s-app: kube-dns}
  extraBlockedCidrs: []
  extraEgress: []
monitoring:
  serviceMonitor: {enabled: false}
  rules: {enabled: false}
  dashboard: {enabled: false}
  labels: {}
crds: {install: true}
logLevel: info
extraLabels: {}
controller:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  affinity: {}
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  priorityClassName: ''
  podAnnotations: {}
gateway:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  affinity: {}
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  priorityClassName: ''
  podAnnotations: {}
bridge:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  affinity: {}
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  priorityClassName: ''
  podAnnotations: {}
