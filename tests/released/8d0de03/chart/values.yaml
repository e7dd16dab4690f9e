image: {repository: image-repository, tag: image-tag, pullPolicy: Always}
imagePullSecrets:
- {name: imagepullsecrets-name}
queues:
  lab:
    brokerUrl: pyamqp://user:password@broker.invalid/lab
    brokerTls: true
    urlRewrite: {prefix: 'http://storage.invalid:9000', replacement: 'https://storage.invalid'}
    statusCheckSeconds: 2
    policy:
      confidential: true
      upload: {logs: true, predictions: true, detailedResults: true, scoringOutput: true}
      network: {mode: Internet}
      requireApproval: true
      mirrorLogs: true
    ingestion:
      resources:
        requests: {cpu: 2, memory: 3Gi}
        limits: {memory: 5Gi, nvidia.com/gpu: 1}
      seesScoringFiles: true
      failOnError: true
    scoring:
      resources:
        requests: {cpu: 2, memory: 3Gi}
        limits: {memory: 5Gi, nvidia.com/gpu: 1}
      submissionInResults: true
    placement:
      nodeSelector: {scoring: queues-scoring-placement-nodeselector-scoring}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: zone
                operator: In
                values: [north]
      tolerations:
      - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
    volumes:
      data: {name: queues-scoring-volumes-data-name, path: queues-scoring-volumes-data-path}
      reference: {name: queues-scoring-volumes-reference-name, path: queues-scoring-volumes-reference-path}
    workspaceSize: 7Gi
policy:
  confidential: true
  upload: {logs: false, predictions: false, detailedResults: false, scoringOutput: false}
  network: {mode: None}
  requireApproval: true
  mirrorLogs: false
  confidentialDuringScoring: true
allow:
  hosts: [allow-hosts]
  images: [allow-images]
  claims: [allow-claims]
defaults:
  ingestion:
    timeLimitSeconds: 601
    resources:
      requests: {cpu: 2, memory: 3Gi}
      limits: {memory: 5Gi, nvidia.com/gpu: 1}
  scoring:
    timeLimitSeconds: 601
    resources:
      requests: {cpu: 2, memory: 3Gi}
      limits: {memory: 5Gi, nvidia.com/gpu: 1}
  placement:
    nodeSelector: {scoring: defaults-placement-nodeselector-scoring}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: zone
              operator: In
              values: [north]
    tolerations:
    - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
  volumes:
    data: {name: defaults-volumes-data-name, path: defaults-volumes-data-path}
    reference: {name: defaults-volumes-reference-name, path: defaults-volumes-reference-path}
  imagePullPolicy: Always
  priorityClassName: defaults-priorityclassname
runs:
  restricted: true
  user: 65533
  runtimeClassName: runs-runtimeclassname
  labels: {scoring: runs-labels-scoring}
  annotations: {scoring: runs-annotations-scoring}
  proxy: {http: 'http://proxy.invalid:3128', https: 'http://proxy.invalid:3129', noProxy: runs-proxy-noproxy}
  runnerResources:
    requests: {cpu: 2, memory: 3Gi}
    limits: {memory: 5Gi, nvidia.com/gpu: 1}
workspace: {size: 7Gi, storageClassName: workspace-storageclassname}
archive: {size: 7Gi, storageClassName: archive-storageclassname, outputQuota: 7Gi, retentionDays: 1.5}
cache: {enabled: false, hostPath: /srv/cache, size: 7Gi}
cleanup: {enabled: false, afterSeconds: 121, expireAfterSeconds: 604801}
limits: {maxRunning: 21, retries: 4, logSize: 7Gi, entries: 2000001}
timeouts: {queue: 345601, unschedulable: 301, quota: 3601, storage: 121, imagePull: 46, preparation: 7201, entrypoint: 121,
  download: 61, upload: 21601, isolation: 21, node: 61, scoring: 86401, approval: 345601, deletion: 61}
proxy: {http: 'http://proxy.invalid:3128', https: 'http://proxy.invalid:3129', noProxy: proxy-noproxy}
caBundle: {pem: cabundle-pem}
networkPolicy:
  dns:
  - ipBlock: {cidr: 192.0.2.0/24}
  extraBlockedCidrs: [198.51.100.0/24]
  extraEgress:
  - to:
    - ipBlock: {cidr: 192.0.2.0/24}
    ports:
    - {port: 3128}
monitoring:
  serviceMonitor: {enabled: true}
  rules: {enabled: true}
  dashboard: {enabled: true}
  labels: {scoring: monitoring-labels-scoring}
crds: {install: false}
logLevel: debug
extraLabels: {team: extra-labels}
controller:
  resources:
    requests: {cpu: 2, memory: 3Gi}
    limits: {memory: 5Gi, nvidia.com/gpu: 1}
  nodeSelector: {scoring: controller-nodeselector-scoring}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: zone
            operator: In
            values: [north]
  tolerations:
  - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
  priorityClassName: controller-priorityclassname
  podAnnotations: {scoring: controller-podannotations-scoring}
gateway:
  resources:
    requests: {cpu: 2, memory: 3Gi}
    limits: {memory: 5Gi, nvidia.com/gpu: 1}
  nodeSelector: {scoring: gateway-nodeselector-scoring}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: zone
            operator: In
            values: [north]
  tolerations:
  - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
  priorityClassName: gateway-priorityclassname
  podAnnotations: {scoring: gateway-podannotations-scoring}
bridge:
  resources:
    requests: {cpu: 2, memory: 3Gi}
    limits: {memory: 5Gi, nvidia.com/gpu: 1}
  nodeSelector: {scoring: bridge-nodeselector-scoring}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: zone
            operator: In
            values: [north]
  tolerations:
  - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
  priorityClassName: bridge-priorityclassname
  podAnnotations: {scoring: bridge-podannotations-scoring}
global: {}
