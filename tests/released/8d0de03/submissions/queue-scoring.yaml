apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-5-5d6043
  namespace: test-55cee742
  uid: 4fc16587-f788-4e14-83f1-6d0219abf3dd
  creationTimestamp: '2026-12-25T21:01:13Z'
  labels: {codabench.org/id: '5', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: 3fd79312-41c1-4d1e-a0c6-d2fbb07f41f5,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"d36df96cb02ab600f1a660a3208e346735938b405ba2652cc4c1982722f11a54","time":"2026-12-25T21:01:13.811522Z"}]}',
    codabench.org/scoring-task: 9658ee0d-7eea-40e2-ac74-d003c5000423, codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-5-5d6043-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-5-5d6043-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-5-5d6043-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  scoring:
    destinationsFrom: {secretName: main-5-5d6043-scoring-urls}
    program:
      urlFrom:
        secretKeyRef: {key: source.scoringProgram, name: main-5-5d6043-scoring-urls}
      writable: false
    referenceData:
      urlFrom:
        secretKeyRef: {key: source.referenceData, name: main-5-5d6043-scoring-urls}
      writable: false
    submissionInResults: true
    timeLimitSeconds: 600
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-5-5d6043-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/main-5-5d6043/20261225T210113Z-4fc16587
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:13Z', message: Running the scoring program on node1., reason: Running,
    status: Unknown, type: Succeeded}
  gateway:
    deliveries:
      ingestion: {attempt: 1}
    reports:
      ingestion:
        attempt: 1
        datasets: {inputData: c69c199f3aa0dee81c7738b777518e4e796aa5f4}
        logsSaved: true
        podUid: c94a58b8-a176-43a3-b661-c3f0b83ce33b
        result:
          cacheHits: 1
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.035, stopped: false}
        resultTime: '2026-12-25T21:01:16.787340Z'
        startTime: '2026-12-25T21:01:16.698882Z'
      scoring:
        attempt: 1
        datasets: {referenceData: 73c341bb53df055e3de467aed28645d3d9855f46}
        logsSaved: false
        podUid: eba92c73-cdce-4023-8ea8-535442c402f6
        startTime: '2026-12-25T21:01:18.760216Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: Running the scoring program on node1.
  node: node1
  phase: Scoring
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: false
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: Running the scoring program on node1.
  reason: Running
  receipt:
  - {bytes: 129, count: 3, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: d36df96cb02ab600f1a660a3208e346735938b405ba2652cc4c1982722f11a54,
    time: '2026-12-25T21:01:16.842885Z', why: ''}
  - {bytes: 133, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: c0537190650864f7059d1c6329165de1aa613bd4ee1ccfc90d27d68385acf09d,
    time: '2026-12-25T21:01:13.940054Z', why: ''}
  - {bytes: 290, count: 1, host: 10.87.0.2, name: predictions, outcome: Sent, output: predictions, sha256: 152dd386c08203f3fe0706616b87c0bc41e3533a8273ef3bc7496897c3b7de06,
    stage: ingestion, time: '2026-12-25T21:01:16.781650Z', why: ''}
  - {bytes: 20, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: log, sha256: 636ade872565400851e8c59b74c2e7bb95b59f7046d0ce444ed70127906c867a,
    stage: ingestion, time: '2026-12-25T21:01:16.828848Z', why: ''}
  - {bytes: 11, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: log, sha256: cf1e336472714312dc08fd0caf6f31133a76dfe2cb238d12ec1e425c2ab3bbe7,
    stage: ingestion, time: '2026-12-25T21:01:16.829356Z', why: ''}
  - {bytes: 168, count: 1, host: 10.87.0.2, name: Scoring, outcome: Sent, output: status, sha256: ef297f8028cf75fb7fd9f91d1a3d7be6b6119cbfda2274ae74d3a62b44b6bcd4,
    time: '2026-12-25T21:01:16.851393Z', why: ''}
  - {bytes: 57, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: liveLog, sha256: dc34929bfb07cbb30fead6d2dbc08475860ba9eea8f1a6eb99ef4d8221edf962,
    time: '2026-12-25T21:01:17.748942Z', why: ''}
  - {bytes: 48, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: liveLog, sha256: e206793685c29e807d10f503fefa6496742a51b6b19361910d3cdb3e5cc424fe,
    time: '2026-12-25T21:01:17.748966Z', why: ''}
  - {bytes: 12, count: 1, host: 10.87.0.2, name: detailedResults, outcome: Sent, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2026-12-25T21:01:19.842540Z', why: ''}
  since: '2026-12-25T21:01:19.800857Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:13.882272Z'
      exitCodes: {ingestion: 0}
      finishTime: '2026-12-25T21:01:17.680360Z'
      job: main-5-5d6043-ingestion
      jobUid: dd38a18c-c97d-46f2-bb7c-7cfa82456ec5
      scheduleTime: '2026-12-25T21:01:15Z'
      startTime: '2026-12-25T21:01:16.698882Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      createTime: '2026-12-25T21:01:17.680360Z'
      exitCodes: {}
      job: main-5-5d6043-scoring
      jobUid: 47cbc331-0806-4bd2-bd2d-59b398556877
      scheduleTime: '2026-12-25T21:01:17.680360Z'
      startTime: '2026-12-25T21:01:18.760216Z'
      state: Running
      superseded: false
  startTime: '2026-12-25T21:01:13.882272Z'
  workspace: {claimName: main-5-5d6043-workspace, number: 1, state: InUse, uid: e0c90754-5f6e-4156-95ec-b4de79b7082e}
