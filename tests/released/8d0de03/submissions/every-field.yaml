apiVersion: codabench.org/v1alpha1
kind: Submission
metadata: {name: run-eca730e2, namespace: test-55cee742, uid: 3ae31c4d-b342-4521-a8b7-27f347f40b9f, creationTimestamp: '2026-12-25T21:02:20Z'}
spec:
  approval: Approved
  cancelled: true
  confidential: true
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
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: zone
              operator: In
              values: [north]
    nodeSelector: {scoring: placement-nodeselector-scoring}
    tolerations:
    - {effect: NoExecute, key: gpu, operator: Equal, tolerationSeconds: 7, value: big}
  predictions: {sha256: abababababababababababababababababababababababababababababababab, url: 'https://storage.invalid/data.zip',
    writable: true}
  priorityClassName: priorityclassname
  requireApproval: true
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
status:
  archivePath: archivepath
  completionTime: '2030-01-01T00:00:00Z'
  conditions:
  - {lastTransitionTime: '2030-01-01T00:00:00Z', message: conditions-message, reason: conditions-reason, status: 'True',
    type: conditions-type}
  fault: Participant
  gateway:
    archived: true
    deliveries:
      scoring: {attempt: 2, error: gateway-deliveries-scoring-error}
    outputs: Saved
    reports:
      scoring:
        attempt: 2
        datasets: {scoring: gateway-reports-scoring-datasets-scoring}
        logsSaved: true
        podUid: gateway-reports-scoring-poduid
        preparedTime: '2030-01-01T00:00:00Z'
        result:
          cacheHits: 2
          failure: {detail: gateway-reports-scoring-result-failure-detail, fault: Participant, message: gateway-reports-scoring-result-failure-message,
            passing: true, reason: gateway-reports-scoring-result-failure-reason}
          hasCommand: true
          hints:
          - {detail: gateway-reports-scoring-result-hints-detail, message: gateway-reports-scoring-result-hints-message}
          notes:
          - {detail: gateway-reports-scoring-result-notes-detail, message: gateway-reports-scoring-result-notes-message}
          programs:
            scoring: {exitCode: 2, lastWords: gateway-reports-scoring-result-programs-scoring-lastwords, outOfMemory: true,
              seconds: 1.5, stopped: true}
          scores: {scoring: 1.5}
        resultTime: '2030-01-01T00:00:00Z'
        startTime: '2030-01-01T00:00:00Z'
    submissionMd5: gateway-submissionmd5
  message: message
  node: node
  notes:
  - {detail: notes-detail, message: notes-message}
  phase: AwaitingApproval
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
  retries:
  - {attempt: 2, message: retries-message, reason: retries-reason, stage: ingestion, time: '2030-01-01T00:00:00Z'}
  runsCommand: true
  scores: {scoring: 1.5}
  since: '2030-01-01T00:00:00Z'
  stages:
    scoring:
      attempt: 2
      createTime: '2030-01-01T00:00:00Z'
      exitCodes: {scoring: 2}
      failure: {detail: stages-scoring-failure-detail, fault: Participant, message: stages-scoring-failure-message,
        passing: true, reason: stages-scoring-failure-reason}
      finishTime: '2030-01-01T00:00:00Z'
      job: stages-scoring-job
      jobUid: stages-scoring-jobuid
      scheduleTime: '2030-01-01T00:00:00Z'
      startTime: '2030-01-01T00:00:00Z'
      state: Resolving
      superseded: true
  startTime: '2030-01-01T00:00:00Z'
  summary: summary
  workspace: {claimName: workspace-claimname, message: workspace-message, number: 2, since: '2030-01-01T00:00:00Z',
    state: InUse, uid: workspace-uid}
