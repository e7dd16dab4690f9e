apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-5-1dd35c
  namespace: test-4669c45b
  uid: 90311c31-a560-41df-9ae1-8cc07b879b8b
  creationTimestamp: '2027-01-01T06:29:37Z'
  labels: {codabench.org/id: '5', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: 63f9905a-b14e-4688-9083-ef3f6cab17f3,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"8aae1e4709e323c077d1afc771d465dadd8820b3f59f8e4c18ee7a59802be02b","time":"2027-01-01T06:29:37.444598Z"}]}',
    codabench.org/scoring-task: 702c6d38-5409-4b90-8074-dcbc8e27947c, codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  dialect: older
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-5-1dd35c-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-5-1dd35c-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-5-1dd35c-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  scoring:
    destinationsFrom: {secretName: main-5-1dd35c-scoring-urls}
    program:
      urlFrom:
        secretKeyRef: {key: source.scoringProgram, name: main-5-1dd35c-scoring-urls}
      writable: false
    referenceData:
      urlFrom:
        secretKeyRef: {key: source.referenceData, name: main-5-1dd35c-scoring-urls}
      writable: false
    submissionInResults: true
    timeLimitSeconds: 600
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-5-1dd35c-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  allocations:
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:46.054068Z', gpus: 0, memory: 335544320, stage: ingestion,
    startTime: '2027-01-01T06:29:39Z'}
  - {attempt: 1, cpu: 0.002, gpus: 0, memory: 335544320, stage: scoring, startTime: '2027-01-01T06:29:46.054068Z'}
  archivePath: submissions/main-5-1dd35c/20270101T062937Z-90311c31
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:37Z', message: Running the scoring program on node2., reason: Running,
    status: Unknown, type: Succeeded}
  gateway:
    deliveries:
      ingestion: {attempt: 1}
    reports:
      ingestion:
        attempt: 1
        datasetSizes: {inputData: 112}
        datasets: {inputData: eb2ae7b7e9820c647598f9da43c5987333601de6}
        logsSaved: true
        podUid: 5cdf6a3d-aa22-466d-945f-13594a4e13ff
        result:
          cacheHits: 1
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.337, stopped: false}
        resultTime: '2027-01-01T06:29:44.755648Z'
        startTime: '2027-01-01T06:29:44.041699Z'
      scoring:
        attempt: 1
        datasetSizes: {referenceData: 112}
        datasets: {referenceData: cdb2f917c837c91d7a3d4b42ad0d0c613c0a1309}
        logsSaved: false
        podUid: c3dadd8c-15c0-4a46-99e2-b9bd9fe0e9f2
        startTime: '2027-01-01T06:29:49.573841Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: Running the scoring program on node2.
  node: node2
  phase: Scoring
  placement:
    nodeSelector: {}
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: false
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: Running the scoring program on node2.
  reason: Running
  receipt:
  - {bytes: 172, count: 4, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: 8aae1e4709e323c077d1afc771d465dadd8820b3f59f8e4c18ee7a59802be02b,
    time: '2027-01-01T06:29:45.055220Z', why: ''}
  - {bytes: 133, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: d488843d8ed783cb72f22fe7348802740f1c093f61c7eb5b0bb43acb3c75b2c6,
    time: '2027-01-01T06:29:37.616778Z', why: ''}
  - {bytes: 445, count: 1, host: 10.87.0.2, name: predictions, outcome: Sent, output: predictions, sha256: fdf3de508380495c0e428e72a8958d29c84174358c5dac2da281aa72e1a74c68,
    stage: ingestion, time: '2027-01-01T06:29:44.656942Z', why: ''}
  - {bytes: 20, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: log, sha256: 636ade872565400851e8c59b74c2e7bb95b59f7046d0ce444ed70127906c867a,
    stage: ingestion, time: '2027-01-01T06:29:45.013619Z', why: ''}
  - {bytes: 11, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: log, sha256: cf1e336472714312dc08fd0caf6f31133a76dfe2cb238d12ec1e425c2ab3bbe7,
    stage: ingestion, time: '2027-01-01T06:29:45.018170Z', why: ''}
  - {bytes: 168, count: 1, host: 10.87.0.2, name: Scoring, outcome: Sent, output: status, sha256: 8c5e76ed2af1709197779c199935ab9f84164578e7e474160f6473311c182a1c,
    time: '2027-01-01T06:29:45.069522Z', why: ''}
  - {bytes: 57, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: liveLog, sha256: dc34929bfb07cbb30fead6d2dbc08475860ba9eea8f1a6eb99ef4d8221edf962,
    time: '2027-01-01T06:29:45.626792Z', why: ''}
  - {bytes: 48, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: liveLog, sha256: e206793685c29e807d10f503fefa6496742a51b6b19361910d3cdb3e5cc424fe,
    time: '2027-01-01T06:29:45.626850Z', why: ''}
  - {bytes: 12, count: 1, host: 10.87.0.2, name: detailedResults, outcome: Sent, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2027-01-01T06:29:50.701131Z', why: ''}
  since: '2027-01-01T06:29:50.616800Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:37.587108Z'
      exitCodes: {ingestion: 0}
      finishTime: '2027-01-01T06:29:46.054068Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: main-5-1dd35c-ingestion
      jobUid: fd9eed52-3660-4794-b86c-8db141b2adcb
      refreshesImage: true
      scheduleTime: '2027-01-01T06:29:39Z'
      startTime: '2027-01-01T06:29:44.041699Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:46.054068Z'
      exitCodes: {}
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: main-5-1dd35c-scoring
      jobUid: fb2be370-07c8-4a95-8f4b-a872d5b78011
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:46.054068Z'
      startTime: '2027-01-01T06:29:49.573841Z'
      state: Running
      superseded: false
  startTime: '2027-01-01T06:29:37.587108Z'
  workspace: {claimName: main-5-1dd35c-workspace, number: 1, state: InUse, uid: c15a244e-28bf-4d7f-8533-58a367e2bafb}
  writableDatasets: Auto
