apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: reviewed-3-e45222
  namespace: test-4669c45b
  uid: 28dcb6fe-b6fb-40a3-a725-d0d666b7cb96
  creationTimestamp: '2027-01-01T06:29:20Z'
  labels: {codabench.org/id: '3', codabench.org/participant: '1', codabench.org/queue: reviewed}
  annotations: {codabench.org/dialect: newer, codabench.org/ingestion-task: e987e935-05bf-4632-8028-3a16b4d188f3,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"6299eb50cb40ab2cb89767f9d4cf04dba6412964d2e9d4fc835d2e23e692d39f","time":"2027-01-01T06:29:20.205748Z"}]}',
    codabench.org/scoring-task: 267507c7-3f95-48dc-aaac-fc595664c0fb, codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  dialect: newer
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: reviewed-3-e45222-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: reviewed-3-e45222-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: reviewed-3-e45222-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: true
  runSubmissionCommand: false
  scoring:
    destinationsFrom: {secretName: reviewed-3-e45222-scoring-urls}
    program:
      urlFrom:
        secretKeyRef: {key: source.scoringProgram, name: reviewed-3-e45222-scoring-urls}
      writable: false
    referenceData:
      urlFrom:
        secretKeyRef: {key: source.referenceData, name: reviewed-3-e45222-scoring-urls}
      writable: false
    submissionInResults: true
    timeLimitSeconds: 600
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: reviewed-3-e45222-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  allocations:
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:26.673042Z', gpus: 0, memory: 335544320, stage: ingestion,
    startTime: '2027-01-01T06:29:21Z'}
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:31.927240Z', gpus: 0, memory: 335544320, stage: scoring,
    startTime: '2027-01-01T06:29:27Z'}
  archivePath: submissions/reviewed-3-e45222/20270101T062920Z-28dcb6fe
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:20Z', message: 'The results wait for a reviewer: `kubectl codabench approve`
      or `reject`. The upload URLs expire at 2027-01-06 06:29 UTC. After that, an approval sends only the scores.',
    reason: AwaitingApproval, status: Unknown, type: Succeeded}
  gateway:
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        datasetSizes: {inputData: 112}
        datasets: {inputData: eb2ae7b7e9820c647598f9da43c5987333601de6}
        logsSaved: true
        podUid: edd4359d-be80-4184-bc02-84e002a211c1
        result:
          cacheHits: 1
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.296, stopped: false}
        resultTime: '2027-01-01T06:29:26.263193Z'
        startTime: '2027-01-01T06:29:25.751464Z'
      scoring:
        attempt: 1
        datasetSizes: {referenceData: 112}
        datasets: {referenceData: cdb2f917c837c91d7a3d4b42ad0d0c613c0a1309}
        logsSaved: true
        podUid: 641410d0-834a-4e4e-bd9d-4c09237afaab
        result:
          cacheHits: 1
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.076, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2027-01-01T06:29:30.899114Z'
        startTime: '2027-01-01T06:29:30.725845Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
    urlsExpireTime: '2027-01-06T06:29:20Z'
  message: 'The results wait for a reviewer: `kubectl codabench approve` or `reject`. The upload URLs expire at
    2027-01-06 06:29 UTC. After that, an approval sends only the scores.'
  node: node1
  phase: AwaitingApproval
  placement:
    nodeSelector: {}
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: true
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: 'The results wait for a reviewer: `kubectl codabench approve` or `reject`. The upload URLs expire
    at 2027-01-06 06:29 UTC. After that, an approval sends only the scores.'
  reason: AwaitingApproval
  receipt:
  - {bytes: 172, count: 4, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: 6299eb50cb40ab2cb89767f9d4cf04dba6412964d2e9d4fc835d2e23e692d39f,
    time: '2027-01-01T06:29:31.973883Z', why: ''}
  - {bytes: 137, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: 55dff76e362338822c914927c954b5e878f602e9fbfee5adee73952db93e1822,
    time: '2027-01-01T06:29:20.287183Z', why: ''}
  - {bytes: 172, count: 1, host: 10.87.0.2, name: Scoring, outcome: Sent, output: status, sha256: 5332b99a6f7dccfe3094c2dfa65e5446557e7252e48279653652c5cd8309585b,
    time: '2027-01-01T06:29:26.736778Z', why: ''}
  - {bytes: 163, count: 1, host: 10.87.0.2, name: Awaiting validation, outcome: Sent, output: status, sha256: 13e77579028c6fee98c0cff8d47637c8f8bc46333d57aa2f4b33c6615d794ca1,
    time: '2027-01-01T06:29:32.000831Z', why: ''}
  scores: {accuracy: 1}
  since: '2027-01-01T06:29:31.927240Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:20.247804Z'
      exitCodes: {ingestion: 0}
      finishTime: '2027-01-01T06:29:26.673042Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: reviewed-3-e45222-ingestion
      jobUid: 7dc25a12-83ac-49f3-9fa0-a61123a7cc17
      refreshesImage: true
      scheduleTime: '2027-01-01T06:29:21Z'
      startTime: '2027-01-01T06:29:25.751464Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:26.959831Z'
      exitCodes: {scoring: 0}
      finishTime: '2027-01-01T06:29:31.927240Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: reviewed-3-e45222-scoring
      jobUid: e14cb68b-656a-4912-87ca-33f8f5983e20
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:27Z'
      startTime: '2027-01-01T06:29:30.725845Z'
      state: Ended
      superseded: false
  startTime: '2027-01-01T06:29:20.247804Z'
  summary: accuracy=1
  workspace: {claimName: reviewed-3-e45222-workspace, number: 1, state: InUse, uid: 3b6c374b-112d-4093-b8f9-42402b60e982}
  writableDatasets: Auto
