apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-1-9c5a98
  namespace: test-4669c45b
  uid: db7bd7b9-1f3d-437d-abf2-2547a94fc1b3
  creationTimestamp: '2027-01-01T06:29:20Z'
  labels: {codabench.org/id: '1', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: b1ce485f-65a4-48e2-822a-9ecb62d37c78,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"27914f22d901b84e63c499f9b93b7112024a687cd3192c8d0fad5caa2fa545a8","time":"2027-01-01T06:29:20.034401Z"}]}',
    codabench.org/scoring-task: 40527bf5-09e3-4c1c-aa0a-e0e3bd2139f4, codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  dialect: older
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-1-9c5a98-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-1-9c5a98-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-1-9c5a98-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  scoring:
    destinationsFrom: {secretName: main-1-9c5a98-scoring-urls}
    program:
      urlFrom:
        secretKeyRef: {key: source.scoringProgram, name: main-1-9c5a98-scoring-urls}
      writable: false
    referenceData:
      urlFrom:
        secretKeyRef: {key: source.referenceData, name: main-1-9c5a98-scoring-urls}
      writable: false
    submissionInResults: true
    timeLimitSeconds: 600
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-1-9c5a98-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  allocations:
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:25.873853Z', gpus: 0, memory: 335544320, stage: ingestion,
    startTime: '2027-01-01T06:29:21Z'}
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:31.420363Z', gpus: 0, memory: 335544320, stage: scoring,
    startTime: '2027-01-01T06:29:26.163807Z'}
  archivePath: submissions/main-1-9c5a98/20270101T062920Z-db7bd7b9
  completionTime: '2027-01-01T06:29:31.537217Z'
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:31Z', message: The submission was scored., reason: Succeeded, status: 'True',
    type: Succeeded}
  gateway:
    archived: true
    deliveries:
      ingestion: {attempt: 1}
      scoring: {attempt: 1}
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        datasetSizes: {inputData: 112}
        datasets: {inputData: eb2ae7b7e9820c647598f9da43c5987333601de6}
        logsSaved: true
        podUid: 6d1c008d-7abe-4b49-9c30-5fabb32bc60e
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.246, stopped: false}
        resultTime: '2027-01-01T06:29:25.312903Z'
        startTime: '2027-01-01T06:29:23.907044Z'
      scoring:
        attempt: 1
        datasetSizes: {referenceData: 112}
        datasets: {referenceData: cdb2f917c837c91d7a3d4b42ad0d0c613c0a1309}
        logsSaved: true
        podUid: 79687f12-549d-4aed-aff1-556ca190fa3e
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 1.571, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2027-01-01T06:29:31.384961Z'
        startTime: '2027-01-01T06:29:29.671451Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: The submission was scored.
  node: node2
  phase: Succeeded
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
  publicMessage: The submission was scored.
  reason: Succeeded
  receipt:
  - {bytes: 215, count: 5, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: 27914f22d901b84e63c499f9b93b7112024a687cd3192c8d0fad5caa2fa545a8,
    time: '2027-01-01T06:29:30.778262Z', why: ''}
  - {bytes: 133, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: 6be89ce3e2a3c8aff70fb8ed7a537d6cc43ed706edfbbba488dd2b7654857f86,
    time: '2027-01-01T06:29:20.275188Z', why: ''}
  - {bytes: 447, count: 1, host: 10.87.0.2, name: predictions, outcome: Sent, output: predictions, sha256: e78a50149cb353d0c7214fa314b7de3c79a3ca9d7dcbcd9cf8417f61e562700e,
    stage: ingestion, time: '2027-01-01T06:29:25.057035Z', why: ''}
  - {bytes: 20, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: log, sha256: 636ade872565400851e8c59b74c2e7bb95b59f7046d0ce444ed70127906c867a,
    stage: ingestion, time: '2027-01-01T06:29:25.699719Z', why: ''}
  - {bytes: 11, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: log, sha256: cf1e336472714312dc08fd0caf6f31133a76dfe2cb238d12ec1e425c2ab3bbe7,
    stage: ingestion, time: '2027-01-01T06:29:25.703408Z', why: ''}
  - {bytes: 297, count: 2, host: 10.87.0.2, name: Running, outcome: Sent, output: status, sha256: a5cc6b7a490f05e595111200698ad9b9c4ca7d48e6b5d5a778d0c021d70c4a50,
    time: '2027-01-01T06:29:30.799864Z', why: ''}
  - {bytes: 57, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: liveLog, sha256: dc34929bfb07cbb30fead6d2dbc08475860ba9eea8f1a6eb99ef4d8221edf962,
    time: '2027-01-01T06:29:25.731440Z', why: ''}
  - {bytes: 48, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: liveLog, sha256: e206793685c29e807d10f503fefa6496742a51b6b19361910d3cdb3e5cc424fe,
    time: '2027-01-01T06:29:25.731483Z', why: ''}
  - {bytes: 131, count: 1, host: 10.87.0.2, name: Scoring, outcome: Sent, output: status, sha256: 487bd17c1384a94a8e0b5f11fc918aa1c1487e7409036403579873d0037c352e,
    time: '2027-01-01T06:29:25.875008Z', why: ''}
  - {bytes: 12, count: 1, host: 10.87.0.2, name: detailedResults, outcome: Sent, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2027-01-01T06:29:31.342461Z', why: ''}
  - {bytes: 452, count: 1, host: 10.87.0.2, name: scoringOutput, outcome: Sent, output: scoringOutput, sha256: d3987fc92d4c275d1c8f2ecf8fcea88995351ac4f9cc9ef7f6328d45b8fa0e19,
    stage: scoring, time: '2027-01-01T06:29:31.380034Z', why: ''}
  - {bytes: 0, count: 1, host: 10.87.0.2, name: scoring.stderr, outcome: Sent, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: scoring, time: '2027-01-01T06:29:31.453531Z', why: ''}
  - {bytes: 8, count: 1, host: 10.87.0.2, name: scoring.stdout, outcome: Sent, output: log, sha256: a5d60694540f720fc4593f175b97ea859b3a7107c1b78ea914da85bf131021e7,
    stage: scoring, time: '2027-01-01T06:29:31.468157Z', why: ''}
  - {bytes: 34, count: 1, host: 10.87.0.2, name: detailedResultsNotice, outcome: Sent, output: liveLog, sha256: c53cbb347a3911a8aa0b16c8d499a364b4de7512bce75e0a4e1fb298d124a254,
    time: '2027-01-01T06:29:31.442929Z', why: ''}
  - {bytes: 43, count: 1, host: 10.87.0.2, name: scoring.stdout, outcome: Sent, output: liveLog, sha256: 3828c97970c1bcf7c6e484b6e9a90b2850bfe1277780f305b2f87937655542d4,
    time: '2027-01-01T06:29:31.442981Z', why: ''}
  - {bytes: 258, count: 6, host: 10.87.0.2, name: check, outcome: Failed, output: status, sha256: 27914f22d901b84e63c499f9b93b7112024a687cd3192c8d0fad5caa2fa545a8,
    time: '2027-01-01T06:29:47.217813Z', why: Answered with HTTP 503.}
  scores: {accuracy: 1}
  since: '2027-01-01T06:29:31.537217Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:20.120242Z'
      exitCodes: {ingestion: 0}
      finishTime: '2027-01-01T06:29:25.873853Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: main-1-9c5a98-ingestion
      jobUid: 2c11f941-bd92-4704-be6d-e63a68f0f70b
      refreshesImage: true
      scheduleTime: '2027-01-01T06:29:21Z'
      startTime: '2027-01-01T06:29:23.907044Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:26.163807Z'
      exitCodes: {scoring: 0}
      finishTime: '2027-01-01T06:29:31.420363Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: main-1-9c5a98-scoring
      jobUid: 46ada2ff-42ff-4412-a489-c05b5667cfd5
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:26.163807Z'
      startTime: '2027-01-01T06:29:29.671451Z'
      state: Ended
      superseded: false
  startTime: '2027-01-01T06:29:20.120242Z'
  summary: accuracy=1
  workspace: {claimName: main-1-9c5a98-workspace, number: 1, since: '2027-01-01T06:29:32.209500Z', state: Saved,
    uid: 21e74ef6-17e4-4a90-932a-40aee59a0f7a}
  writableDatasets: Auto
