image: {repository: codabench-operator, tag: '', pullPolicy: IfNotPresent}
imagePullSecrets: []
assignedUids: false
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
  confidentialClaims: []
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
  writableDatasets: Auto
  priorityClassName: ''
runs:
  restricted: false
  user: 65532
  runtimeClassName: ''
  sandboxed: Auto
  protectFromAutoscalers: true
  labels: {}
  annotations: {}
  proxy: {http: '', https: '', noProxy: ''}
  runnerResources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 3Gi}
workspace: {size: 20Gi, headroomPercent: 100, storageClassName: ''}
archive: {size: 50Gi, storageClassName: '', existingClaim: '', outputQuota: 30Gi, retentionDays: 0.0}
cache: {enabled: true, hostPath: /var/lib/codabench-operator, size: 50Gi, minFreePercent: 20}
cleanup: {enabled: true, afterSeconds: 120, expireAfterSeconds: 604800}
limits: {maxRunning: 20, maxRunningPerParticipant: 0, retries: 3, logSize: 64Mi, entries: 2000000, codabenchCallsPerSecond: 5.0}
timeouts: {queue: 345600, unschedulable: 1200, quota: 3600, storage: 600, imagePull: 300, container: 600, preparation: 7200,
  entrypoint: 120, download: 60, upload: 21600, isolation: 20, node: 60, scoring: 86400, approval: 345600, deletion: 60}
proxy: {http: '', https: '', noProxy: ''}
caBundle: {pem: '', configMapName: ''}
networkPolicy:
  dns:
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    podSelector:
      matchLabels: {k8s-app: kube-dns}
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    podSelector:
      matchLabels: {k8s-app: node-local-dns}
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: openshift-dns}
    podSelector:
      matchLabels: {dns.operator.openshift.io/daemonset-dns: default}
  - ipBlock: {cidr: 169.254.20.10/32}
  extraBlockedCidrs: []
  extraEgress: []
reviews: {requireNames: false}
prePull:
  images: []
monitoring:
  serviceMonitor: {enabled: false}
  rules: {enabled: false}
  dashboard: {enabled: false}
  labels: {}
crds: {install: true}
logLevel: info
extraLabels: {}
priorityClass: {create: true, value: 1000000}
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
evictor:
  nodeSelector: {}
  affinity: {}
  tolerations:
  - {operator: Exists}
