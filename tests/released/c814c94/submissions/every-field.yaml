apiVersion: codabench.org/v1alpha1
kind: Submission
metadata: {name: run-28a237a7, namespace: test-4669c45b, uid: 507ad220-c078-4193-ab64-0669b6100f92, creationTimestamp: '2027-01-01T06:31:18Z'}
spec:
  approval: Approved
  cancellation: {by: developer, message: cancellation-message}
  cancelled: true
  confidential: true
  dialect: older
  entrypoint: [entrypoint]
  image: image
  imagePullPolicy: Always
  imagePullSecrets:
  - {name: imagepullsecrets-name}
  ingestion:
    destinationsFrom: {secretName: ingestion-destinationsfrom-secretname}
    duringScoring: true
    failOnError: true
    inputData:
      claim: {name: ingestion-inputdata-claim-name, path: ingestion-inputdata-claim-path}
      writable: true
    program:
      files: {scoring: ingestion-program-files-scoring}
      writable: true
    resources:
      limits: {memory: 5Gi, nvidia.com/gpu: 1}
      requests: {cpu: 2, memory: 3Gi}
    seesScoringFiles: true
    timeLimitSeconds: 2
  mirrorLogs: false
  network: {mode: None}
  placement:
    affinity:
      nodeAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - preference:
            matchExpressions:
            - key: placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-key
              operator: placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-operator
              values: [placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchexpressions-values]
            matchFields:
            - key: placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-key
              operator: placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-operator
              values: [placement-affinity-nodeaffinity-preferredduringschedulingignoredduringexecution-preference-matchfields-values]
          weight: 2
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
      podAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchExpressions:
              - key: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-key
                operator: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-operator
                values: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-values]
              matchLabels: {scoring: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchlabels-scoring}
            matchLabelKeys: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-matchlabelkeys]
            mismatchLabelKeys: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-mismatchlabelkeys]
            namespaceSelector:
              matchExpressions:
              - key: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-key
                operator: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-operator
                values: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-values]
              matchLabels: {scoring: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchlabels-scoring}
            namespaces: [placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaces]
            topologyKey: placement-affinity-podaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-topologykey
          weight: 2
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchExpressions:
            - key: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-key
              operator: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-operator
              values: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-values]
            matchLabels: {scoring: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchlabels-scoring}
          matchLabelKeys: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-matchlabelkeys]
          mismatchLabelKeys: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-mismatchlabelkeys]
          namespaceSelector:
            matchExpressions:
            - key: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-key
              operator: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-operator
              values: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-values]
            matchLabels: {scoring: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchlabels-scoring}
          namespaces: [placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-namespaces]
          topologyKey: placement-affinity-podaffinity-requiredduringschedulingignoredduringexecution-topologykey
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - podAffinityTerm:
            labelSelector:
              matchExpressions:
              - key: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-key
                operator: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-operator
                values: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchexpressions-values]
              matchLabels: {scoring: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-labelselector-matchlabels-scoring}
            matchLabelKeys: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-matchlabelkeys]
            mismatchLabelKeys: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-mismatchlabelkeys]
            namespaceSelector:
              matchExpressions:
              - key: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-key
                operator: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-operator
                values: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchexpressions-values]
              matchLabels: {scoring: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaceselector-matchlabels-scoring}
            namespaces: [placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-namespaces]
            topologyKey: placement-affinity-podantiaffinity-preferredduringschedulingignoredduringexecution-podaffinityterm-topologykey
          weight: 2
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchExpressions:
            - key: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-key
              operator: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-operator
              values: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchexpressions-values]
            matchLabels: {scoring: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-labelselector-matchlabels-scoring}
          matchLabelKeys: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-matchlabelkeys]
          mismatchLabelKeys: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-mismatchlabelkeys]
          namespaceSelector:
            matchExpressions:
            - key: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-key
              operator: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-operator
              values: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchexpressions-values]
            matchLabels: {scoring: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaceselector-matchlabels-scoring}
          namespaces: [placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-namespaces]
          topologyKey: placement-affinity-podantiaffinity-requiredduringschedulingignoredduringexecution-topologykey
    nodeSelector: {scoring: placement-nodeselector-scoring}
    tolerations:
    - {effect: NoExecute, key: gpu, operator: Equal, tolerationSeconds: 7, value: big}
  predictions: {sha256: abababababababababababababababababababababababababababababababab, url: 'https://storage.invalid/data.zip',
    writable: true}
  priorityClassName: priorityclassname
  requireApproval: true
  review: {comment: review-comment, reviewer: developer}
  runSubmissionCommand: true
  scoring:
    destinationsFrom: {secretName: scoring-destinationsfrom-secretname}
    program:
      files: {scoring: scoring-program-files-scoring}
      writable: true
    referenceData:
      sha256: abababababababababababababababababababababababababababababababab
      urlFrom:
        secretKeyRef: {key: scoring-referencedata-urlfrom-secretkeyref-key, name: scoring-referencedata-urlfrom-secretkeyref-name}
      writable: true
    resources:
      limits: {memory: 5Gi, nvidia.com/gpu: 1}
      requests: {cpu: 2, memory: 3Gi}
    submissionInResults: false
    timeLimitSeconds: 2
  submission:
    stored: {sha256: abababababababababababababababababababababababababababababababab}
    writable: true
  upload: {detailedResults: false, logs: false, predictions: false, scoringOutput: false}
  volumes:
    data: {name: volumes-data-name, path: volumes-data-path}
    reference: {name: volumes-reference-name, path: volumes-reference-path}
  workspaceSize: 7Gi
  writableDatasets: Auto
status:
  allocations:
  - {attempt: 2, cpu: 1.5, finishTime: '2030-01-01T00:00:00Z', gpus: 2, memory: 2, stage: ingestion, startTime: '2030-01-01T00:00:00Z'}
  archivePath: archivepath
  cacheBypassed: true
  completionTime: '2030-01-01T00:00:00Z'
  conditions:
  - {lastTransitionTime: '2030-01-01T00:00:00Z', message: conditions-message, reason: conditions-reason, status: 'True',
    type: conditions-type}
  fault: Participant
  gateway:
    archived: true
    deliveries:
      scoring: {attempt: 2, error: gateway-deliveries-scoring-error}
    footerSha256: gateway-footersha256
    outputs: Saved
    reports:
      scoring:
        attempt: 2
        datasetSizes: {scoring: 2}
        datasets: {scoring: gateway-reports-scoring-datasets-scoring}
        logsSaved: true
        podUid: gateway-reports-scoring-poduid
        preparedTime: '2030-01-01T00:00:00Z'
        result:
          cacheHits: 2
          failure: {detail: gateway-reports-scoring-result-failure-detail, fault: Participant, message: gateway-reports-scoring-result-failure-message,
            missingSource: gateway-reports-scoring-result-failure-missingsource, passing: true, reason: gateway-reports-scoring-result-failure-reason}
          hasCommand: true
          hints:
          - {decisive: true, detail: gateway-reports-scoring-result-hints-detail, fault: Participant, message: gateway-reports-scoring-result-hints-message}
          notes:
          - {detail: gateway-reports-scoring-result-notes-detail, message: gateway-reports-scoring-result-notes-message}
          programs:
            scoring: {exitCode: 2, lastWords: gateway-reports-scoring-result-programs-scoring-lastwords, outOfMemory: true,
              seconds: 1.5, stopped: true}
          scoreCount: 2
          scores: {scoring: 1.5}
        resultTime: '2030-01-01T00:00:00Z'
        startTime: '2030-01-01T00:00:00Z'
    submissionMd5: gateway-submissionmd5
    urlsExpireTime: '2030-01-01T00:00:00Z'
  message: message
  node: node
  notes:
  - {detail: notes-detail, message: notes-message}
  phase: AwaitingApproval
  placement:
    nodeSelector: {scoring: placement-nodeselector-scoring}
    tolerations:
    - {effect: NoExecute, key: gpu, operator: Equal, tolerationSeconds: 7, value: big}
  policy:
    confidential: true
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: true
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: publicmessage
  reason: reason
  receipt:
  - {bytes: 2, count: 2, host: receipt-host, name: receipt-name, outcome: Sent, output: status, sha256: abababababababababababababababababababababababababababababababab,
    stage: ingestion, time: '2030-01-01T00:00:00Z', why: receipt-why}
  refreshFailed: true
  retries:
  - {attempt: 2, message: retries-message, reason: retries-reason, stage: ingestion, time: '2030-01-01T00:00:00Z'}
  runsCommand: true
  scoreCount: 2
  scores: {scoring: 1.5}
  scoringAhead:
    attempt: 2
    blocked: true
    createTime: '2030-01-01T00:00:00Z'
    exitCodes: {scoring: 2}
    failure: {detail: scoringahead-failure-detail, fault: Participant, message: scoringahead-failure-message, missingSource: scoringahead-failure-missingsource,
      passing: true, reason: scoringahead-failure-reason}
    finishTime: '2030-01-01T00:00:00Z'
    imageDigest: scoringahead-imagedigest
    inScoringPod: true
    job: scoringahead-job
    jobUid: scoringahead-jobuid
    pullError: scoringahead-pullerror
    refreshesImage: true
    scheduleTime: '2030-01-01T00:00:00Z'
    startTime: '2030-01-01T00:00:00Z'
    state: Resolving
    superseded: true
  since: '2030-01-01T00:00:00Z'
  stages:
    scoring:
      attempt: 2
      blocked: true
      createTime: '2030-01-01T00:00:00Z'
      exitCodes: {scoring: 2}
      failure: {detail: stages-scoring-failure-detail, fault: Participant, message: stages-scoring-failure-message,
        missingSource: stages-scoring-failure-missingsource, passing: true, reason: stages-scoring-failure-reason}
      finishTime: '2030-01-01T00:00:00Z'
      imageDigest: stages-scoring-imagedigest
      inScoringPod: true
      job: stages-scoring-job
      jobUid: stages-scoring-jobuid
      pullError: stages-scoring-pullerror
      refreshesImage: true
      scheduleTime: '2030-01-01T00:00:00Z'
      startTime: '2030-01-01T00:00:00Z'
      state: Resolving
      superseded: true
  startTime: '2030-01-01T00:00:00Z'
  summary: summary
  workspace: {claimName: workspace-claimname, message: workspace-message, number: 2, since: '2030-01-01T00:00:00Z',
    state: InUse, uid: workspace-uid}
  writableDatasets: Auto
