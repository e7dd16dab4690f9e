apiVersion: codabench.org/v1alpha1
kind: Submission
metadata: {name: every-field}
spec:
  confidential: true
  upload: {logs: false, predictions: false, detailedResults: false, scoringOutput: false}
  network: {mode: None}
  requireApproval: true
  mirrorLogs: false
  image: image
  entrypoint: [entrypoint]
  imagePullPolicy: Always
  imagePullSecrets:
  - {name: imagepullsecrets-name}
  submission:
    stored: {sha256: abababababababababababababababababababababababababababababababab}
    writable: true
  predictions: {url: 'https://storage.invalid/data.zip', sha256: abababababababababababababababababababababababababababababababab,
    writable: true}
  dialect: older
  writableDatasets: Auto
  runSubmissionCommand: true
  ingestion:
    timeLimitSeconds: 2
    resources:
      requests: {cpu: 2, memory: 3Gi}
      limits: {memory: 5Gi, nvidia.com/gpu: 1}
    destinationsFrom: {secretName: ingestion-destinationsfrom-secretname}
    program:
      files: {scoring: ingestion-program-files-scoring}
      writable: true
    inputData:
      claim: {name: ingestion-inputdata-claim-name, path: ingestion-inputdata-claim-path}
      writable: true
    duringScoring: true
    seesScoringFiles: true
    failOnError: true
  scoring:
    timeLimitSeconds: 2
    resources:
      requests: {cpu: 2, memory: 3Gi}
      limits: {memory: 5Gi, nvidia.com/gpu: 1}
    destinationsFrom: {secretName: scoring-destinationsfrom-secretname}
    program:
      files: {scoring: scoring-program-files-scoring}
      writable: true
    referenceData:
      urlFrom:
        secretKeyRef: {name: scoring-referencedata-urlfrom-secretkeyref-name, key: scoring-referencedata-urlfrom-secretkeyref-key}
      sha256: abababababababababababababababababababababababababababababababab
      writable: true
    submissionInResults: false
  placement:
    nodeSelector: {scoring: placement-nodeselector-scoring}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-key
              operator: placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-operator
              values: [placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchexpressions-values]
            matchFields:
            - key: placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-key
              operator: placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-operator
              values: [placement-affinity-nodeaffinity-requiredduringschedulingignoredduringexecution-nodeselectorterms-matchfields-values]
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 2
          preference:
            matchExpressions:
            - key: placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-key
              operator: placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-operator
              values: [placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-values]
            matchFields:
            - key: placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-key
              operator: placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-operator
              values: [placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-values]
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-topologykey
          labelSelector:
            matchLabels: {scoring: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchlabels-scoring}
            matchExpressions:
            - key: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-key
              operator: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-operator
              values: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-values]
          namespaces: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaces]
          namespaceSelector:
            matchLabels: {scoring: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchlabels-scoring}
            matchExpressions:
            - key: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-key
              operator: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-operator
              values: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-values]
          matchLabelKeys: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-matchlabelkeys]
          mismatchLabelKeys: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-mismatchlabelkeys]
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 2
          podAffinityTerm:
            topologyKey: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-topologykey
            labelSelector:
              matchLabels: {scoring: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchlabels-scoring}
              matchExpressions:
              - key: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-key
                operator: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-operator
                values: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-values]
            namespaces: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaces]
            namespaceSelector:
              matchLabels: {scoring: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchlabels-scoring}
              matchExpressions:
              - key: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-key
                operator: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-operator
                values: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-values]
            matchLabelKeys: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-matchlabelkeys]
            mismatchLabelKeys: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-mismatchlabelkeys]
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-topologykey
          labelSelector:
            matchLabels: {scoring: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchlabels-scoring}
            matchExpressions:
            - key: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-key
              operator: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-operator
              values: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-values]
          namespaces: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaces]
          namespaceSelector:
            matchLabels: {scoring: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchlabels-scoring}
            matchExpressions:
            - key: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-key
              operator: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-operator
              values: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-values]
          matchLabelKeys: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-matchlabelkeys]
          mismatchLabelKeys: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-mismatchlabelkeys]
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 2
          podAffinityTerm:
            topologyKey: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-topologykey
            labelSelector:
              matchLabels: {scoring: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchlabels-scoring}
              matchExpressions:
              - key: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-key
                operator: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-operator
                values: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-values]
            namespaces: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaces]
            namespaceSelector:
              matchLabels: {scoring: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchlabels-scoring}
              matchExpressions:
              - key: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-key
                operator: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-operator
                values: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-values]
            matchLabelKeys: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-matchlabelkeys]
            mismatchLabelKeys: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-mismatchlabelkeys]
    tolerations:
    - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
  priorityClassName: priorityclassname
  volumes:
    data: {name: volumes-data-name, path: volumes-data-path}
    reference: {name: volumes-reference-name, path: volumes-reference-path}
  workspaceSize: 7Gi
  cancelled: true
  cancellation: {by: cancellation-by, message: cancellation-message}
