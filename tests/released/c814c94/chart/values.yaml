image: {repository: image-repository, tag: image-tag, pullPolicy: Always}
imagePullSecrets:
- {name: imagepullsecrets-name}
assignedUids: true
queues:
  lab:
    brokerUrl: pyamqp://user:password@broker.invalid/lab
    brokerTls: true
    urlRewrite: {prefix: 'http://storage.invalid:9000', replacement: 'https://storage.invalid'}
    statusCheckSeconds: 2
    maxRunning: 2
    maxRunningPerParticipant: 2
    priority: 2
    shareBacklog: true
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
      inputData: {name: queues-scoring-ingestion-inputdata-name, path: queues-scoring-ingestion-inputdata-path}
      seesScoringFiles: true
      failOnError: true
    scoring:
      resources:
        requests: {cpu: 2, memory: 3Gi}
        limits: {memory: 5Gi, nvidia.com/gpu: 1}
      referenceData: {name: queues-scoring-scoring-referencedata-name, path: queues-scoring-scoring-referencedata-path}
      submissionInResults: true
    placement:
      nodeSelector: {scoring: queues-scoring-placement-nodeselector-scoring}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: queues-scoring-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-key
                operator: queues-scoring-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-operator
                values: [queues-scoring-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-values]
              matchFields:
              - key: queues-scoring-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-key
                operator: queues-scoring-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-operator
                values: [queues-scoring-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-values]
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 2
            preference:
              matchExpressions:
              - key: queues-scoring-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-key
                operator: queues-scoring-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-operator
                values: [queues-scoring-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-values]
              matchFields:
              - key: queues-scoring-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-key
                operator: queues-scoring-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-operator
                values: [queues-scoring-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-values]
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-topologykey
            labelSelector:
              matchLabels: {scoring: queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchlabels-scoring}
              matchExpressions:
              - key: queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-key
                operator: queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-operator
                values: [queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-values]
            namespaces: [queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaces]
            namespaceSelector:
              matchLabels: {scoring: queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchlabels-scoring}
              matchExpressions:
              - key: queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-key
                operator: queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-operator
                values: [queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-values]
            matchLabelKeys: [queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-matchlabelkeys]
            mismatchLabelKeys: [queues-scoring-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-mismatchlabelkeys]
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 2
            podAffinityTerm:
              topologyKey: queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-topologykey
              labelSelector:
                matchLabels: {scoring: queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchlabels-scoring}
                matchExpressions:
                - key: queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-key
                  operator: queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-operator
                  values: [queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-values]
              namespaces: [queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaces]
              namespaceSelector:
                matchLabels: {scoring: queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchlabels-scoring}
                matchExpressions:
                - key: queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-key
                  operator: queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-operator
                  values: [queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-values]
              matchLabelKeys: [queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-matchlabelkeys]
              mismatchLabelKeys: [queues-scoring-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-mismatchlabelkeys]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-topologykey
            labelSelector:
              matchLabels: {scoring: queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchlabels-scoring}
              matchExpressions:
              - key: queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-key
                operator: queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-operator
                values: [queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-values]
            namespaces: [queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaces]
            namespaceSelector:
              matchLabels: {scoring: queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchlabels-scoring}
              matchExpressions:
              - key: queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-key
                operator: queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-operator
                values: [queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-values]
            matchLabelKeys: [queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-matchlabelkeys]
            mismatchLabelKeys: [queues-scoring-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-mismatchlabelkeys]
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 2
            podAffinityTerm:
              topologyKey: queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-topologykey
              labelSelector:
                matchLabels: {scoring: queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchlabels-scoring}
                matchExpressions:
                - key: queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-key
                  operator: queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-operator
                  values: [queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-values]
              namespaces: [queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaces]
              namespaceSelector:
                matchLabels: {scoring: queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchlabels-scoring}
                matchExpressions:
                - key: queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-key
                  operator: queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-operator
                  values: [queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-values]
              matchLabelKeys: [queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-matchlabelkeys]
              mismatchLabelKeys: [queues-scoring-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-mismatchlabelkeys]
      tolerations:
      - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
    volumes:
      data: {name: queues-scoring-volumes-data-name, path: queues-scoring-volumes-data-path}
      reference: {name: queues-scoring-volumes-reference-name, path: queues-scoring-volumes-reference-path}
    workspaceSize: 7Gi
    writableDatasets: Auto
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
  confidentialClaims: [allow-confidentialclaims]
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
            - key: defaults-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-key
              operator: defaults-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-operator
              values: [defaults-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-values]
            matchFields:
            - key: defaults-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-key
              operator: defaults-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-operator
              values: [defaults-placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-values]
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 2
          preference:
            matchExpressions:
            - key: defaults-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-key
              operator: defaults-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-operator
              values: [defaults-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-values]
            matchFields:
            - key: defaults-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-key
              operator: defaults-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-operator
              values: [defaults-placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-values]
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-topologykey
          labelSelector:
            matchLabels: {scoring: defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchlabels-scoring}
            matchExpressions:
            - key: defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-key
              operator: defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-operator
              values: [defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-values]
          namespaces: [defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaces]
          namespaceSelector:
            matchLabels: {scoring: defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchlabels-scoring}
            matchExpressions:
            - key: defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-key
              operator: defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-operator
              values: [defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-values]
          matchLabelKeys: [defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-matchlabelkeys]
          mismatchLabelKeys: [defaults-placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-mismatchlabelkeys]
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 2
          podAffinityTerm:
            topologyKey: defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-topologykey
            labelSelector:
              matchLabels: {scoring: defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchlabels-scoring}
              matchExpressions:
              - key: defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-key
                operator: defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-operator
                values: [defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-values]
            namespaces: [defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaces]
            namespaceSelector:
              matchLabels: {scoring: defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchlabels-scoring}
              matchExpressions:
              - key: defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-key
                operator: defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-operator
                values: [defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-values]
            matchLabelKeys: [defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-matchlabelkeys]
            mismatchLabelKeys: [defaults-placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-mismatchlabelkeys]
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-topologykey
          labelSelector:
            matchLabels: {scoring: defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchlabels-scoring}
            matchExpressions:
            - key: defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-key
              operator: defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-operator
              values: [defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-values]
          namespaces: [defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaces]
          namespaceSelector:
            matchLabels: {scoring: defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchlabels-scoring}
            matchExpressions:
            - key: defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-key
              operator: defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-operator
              values: [defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-values]
          matchLabelKeys: [defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-matchlabelkeys]
          mismatchLabelKeys: [defaults-placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-mismatchlabelkeys]
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 2
          podAffinityTerm:
            topologyKey: defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-topologykey
            labelSelector:
              matchLabels: {scoring: defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchlabels-scoring}
              matchExpressions:
              - key: defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-key
                operator: defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-operator
                values: [defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-values]
            namespaces: [defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaces]
            namespaceSelector:
              matchLabels: {scoring: defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchlabels-scoring}
              matchExpressions:
              - key: defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-key
                operator: defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-operator
                values: [defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-values]
            matchLabelKeys: [defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-matchlabelkeys]
            mismatchLabelKeys: [defaults-placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-mismatchlabelkeys]
    tolerations:
    - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
  volumes:
    data: {name: defaults-volumes-data-name, path: defaults-volumes-data-path}
    reference: {name: defaults-volumes-reference-name, path: defaults-volumes-reference-path}
  imagePullPolicy: Always
  writableDatasets: Always
  priorityClassName: defaults-priorityclassname
runs:
  restricted: true
  user: 65533
  runtimeClassName: runs-runtimeclassname
  sandboxed: Always
  protectFromAutoscalers: false
  labels: {scoring: runs-labels-scoring}
  annotations: {scoring: runs-annotations-scoring}
  proxy: {http: 'http://proxy.invalid:3128', https: 'http://proxy.invalid:3129', noProxy: runs-proxy-noproxy}
  runnerResources:
    requests: {cpu: 2, memory: 3Gi}
    limits: {memory: 5Gi, nvidia.com/gpu: 1}
workspace: {size: 7Gi, headroomPercent: 101, storageClassName: workspace-storageclassname}
archive: {size: 7Gi, storageClassName: archive-storageclassname, outputQuota: 7Gi, retentionDays: 1.5, logRetentionDays: 1.5,
  outputRetentionDays: 1.5, receiptRetentionDays: 1.5}
cache: {enabled: false, hostPath: /srv/cache, size: 7Gi, minFreePercent: 21}
cleanup: {enabled: false, afterSeconds: 121, expireAfterSeconds: 604801}
limits: {maxRunning: 21, maxRunningPerParticipant: 2, retries: 4, logSize: 7Gi, entries: 2000001, codabenchCallsPerSecond: 5.5}
timeouts: {queue: 345601, unschedulable: 1201, quota: 3601, storage: 601, imagePull: 301, container: 601, preparation: 7201,
  entrypoint: 121, download: 61, upload: 21601, isolation: 21, node: 61, scoring: 86401, approval: 345601, deletion: 61}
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
reviews: {requireNames: true}
prePull:
  images: [prepull-images]
monitoring:
  serviceMonitor: {enabled: true}
  rules: {enabled: true}
  dashboard: {enabled: true}
  labels: {scoring: monitoring-labels-scoring}
crds: {install: false}
logLevel: debug
extraLabels: {team: extra-labels}
priorityClass: {create: false, value: 1000001}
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
evictor:
  nodeSelector: {scoring: evictor-nodeselector-scoring}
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
global: {}
