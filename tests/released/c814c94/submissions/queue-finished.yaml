apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-2-4b21bd
  namespace: test-4669c45b
  uid: a725bbec-12ea-48b0-b589-f25b468a63d7
  creationTimestamp: '2027-01-01T06:29:20Z'
  labels: {codabench.org/id: '2', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: 33700946-fded-4f12-9e40-8f4ffd6d5331,
    codabench.org/scoring-task: 2c9427fd-51f2-4b7a-9ceb-89d1306cde02, codabench.org/site: 10.87.0.2}
spec:
  cancelled: false
  confidential: false
  dialect: older
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-2-4b21bd-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-2-4b21bd-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-2-4b21bd-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  scoring:
    destinationsFrom: {secretName: main-2-4b21bd-scoring-urls}
    program:
      urlFrom:
        secretKeyRef: {key: source.scoringProgram, name: main-2-4b21bd-scoring-urls}
      writable: false
    referenceData:
      urlFrom:
        secretKeyRef: {key: source.referenceData, name: main-2-4b21bd-scoring-urls}
      writable: false
    submissionInResults: true
    timeLimitSeconds: 600
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-2-4b21bd-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  allocations:
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:25.767897Z', gpus: 0, memory: 335544320, stage: ingestion,
    startTime: '2027-01-01T06:29:21Z'}
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:30.382935Z', gpus: 0, memory: 335544320, stage: scoring,
    startTime: '2027-01-01T06:29:26.226346Z'}
  archivePath: submissions/main-2-4b21bd/20270101T062920Z-a725bbec
  completionTime: '2027-01-01T06:29:30.612577Z'
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:30Z', message: The submission was scored., reason: Succeeded, status: 'True',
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
        podUid: 79d0f05e-d767-4007-973e-31b6abd46938
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.818, stopped: false}
        resultTime: '2027-01-01T06:29:25.690410Z'
        startTime: '2027-01-01T06:29:23.955462Z'
      scoring:
        attempt: 1
        datasetSizes: {referenceData: 112}
        datasets: {referenceData: cdb2f917c837c91d7a3d4b42ad0d0c613c0a1309}
        logsSaved: true
        podUid: d551a318-4fa5-4175-8f57-c4d93dc925de
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.332, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2027-01-01T06:29:30.307059Z'
        startTime: '2027-01-01T06:29:29.592458Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: The submission was scored.
  node: node1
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
  - {bytes: 258, count: 6, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: f06dfaa5aab605a205d5c0182617e77d67d16d04b69bc4895010e7b35b7fad72,
    time: '2027-01-01T06:29:32.768537Z', why: ''}
  - {bytes: 133, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: a2875f5df3528c497325d75e08157a79417e1b95fec640bacf66b52fd7ac3274,
    time: '2027-01-01T06:29:20.285302Z', why: ''}
  - {bytes: 445, count: 1, host: 10.87.0.2, name: predictions, outcome: Sent, output: predictions, sha256: 551603a28b6d0aecdadf0df9b319908cd43920f0185e1ad1bb583eb47d56e10d,
    stage: ingestion, time: '2027-01-01T06:29:25.579365Z', why: ''}
  - {bytes: 20, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: log, sha256: 636ade872565400851e8c59b74c2e7bb95b59f7046d0ce444ed70127906c867a,
    stage: ingestion, time: '2027-01-01T06:29:25.899613Z', why: ''}
  - {bytes: 11, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: log, sha256: cf1e336472714312dc08fd0caf6f31133a76dfe2cb238d12ec1e425c2ab3bbe7,
    stage: ingestion, time: '2027-01-01T06:29:25.917622Z', why: ''}
  - {bytes: 297, count: 2, host: 10.87.0.2, name: Running, outcome: Sent, output: status, sha256: 0dbae1df129b6e8d6d6d6c9d58de93fcb96d645502e624e4772160dfe8efe891,
    time: '2027-01-01T06:29:30.669575Z', why: ''}
  - {bytes: 57, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: liveLog, sha256: dc34929bfb07cbb30fead6d2dbc08475860ba9eea8f1a6eb99ef4d8221edf962,
    time: '2027-01-01T06:29:25.743866Z', why: ''}
  - {bytes: 48, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: liveLog, sha256: e206793685c29e807d10f503fefa6496742a51b6b19361910d3cdb3e5cc424fe,
    time: '2027-01-01T06:29:25.743911Z', why: ''}
  - {bytes: 131, count: 1, host: 10.87.0.2, name: Scoring, outcome: Sent, output: status, sha256: 63f0e741ea26c8283936f29dce9200e8124816eb86185d88ec909e35fcd45960,
    time: '2027-01-01T06:29:25.993824Z', why: ''}
  - {bytes: 12, count: 1, host: 10.87.0.2, name: detailedResults, outcome: Sent, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2027-01-01T06:29:30.110175Z', why: ''}
  - {bytes: 452, count: 1, host: 10.87.0.2, name: scoringOutput, outcome: Sent, output: scoringOutput, sha256: dfb3b246155498f3df0d99f5da8dd7d895485b3eccac02f16e5c688902aaacd9,
    stage: scoring, time: '2027-01-01T06:29:30.288775Z', why: ''}
  - {bytes: 0, count: 1, host: 10.87.0.2, name: scoring.stderr, outcome: Sent, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: scoring, time: '2027-01-01T06:29:30.413334Z', why: ''}
  - {bytes: 8, count: 1, host: 10.87.0.2, name: scoring.stdout, outcome: Sent, output: log, sha256: a5d60694540f720fc4593f175b97ea859b3a7107c1b78ea914da85bf131021e7,
    stage: scoring, time: '2027-01-01T06:29:30.414100Z', why: ''}
  - {bytes: 34, count: 1, host: 10.87.0.2, name: detailedResultsNotice, outcome: Sent, output: liveLog, sha256: c53cbb347a3911a8aa0b16c8d499a364b4de7512bce75e0a4e1fb298d124a254,
    time: '2027-01-01T06:29:30.528705Z', why: ''}
  - {bytes: 43, count: 1, host: 10.87.0.2, name: scoring.stdout, outcome: Sent, output: liveLog, sha256: 3828c97970c1bcf7c6e484b6e9a90b2850bfe1277780f305b2f87937655542d4,
    time: '2027-01-01T06:29:30.528796Z', why: ''}
  - {bytes: 75, count: 1, host: 10.87.0.2, name: Finished, outcome: Sent, output: status, sha256: 8e3df0be41b690d15381667bf1e40e616d8d62cd2caf5066a3859d613df6c610,
    time: '2027-01-01T06:29:30.713594Z', why: ''}
  - {bytes: 79, count: 1, host: 10.87.0.2, name: scores, outcome: Sent, output: scores, sha256: abb9ea4f294df246b3a32864209ee98605bdcb1038f151806189910fb7124d0c,
    time: '2027-01-01T06:29:30.744381Z', why: ''}
  scores: {accuracy: 1}
  since: '2027-01-01T06:29:30.612577Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:20.201637Z'
      exitCodes: {ingestion: 0}
      finishTime: '2027-01-01T06:29:25.767897Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: main-2-4b21bd-ingestion
      jobUid: ba098146-bfa1-4e8a-b675-212dbbe07f93
      refreshesImage: true
      scheduleTime: '2027-01-01T06:29:21Z'
      startTime: '2027-01-01T06:29:23.955462Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:26.226346Z'
      exitCodes: {scoring: 0}
      finishTime: '2027-01-01T06:29:30.382935Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: main-2-4b21bd-scoring
      jobUid: 35544cf9-336c-4fb5-a763-d9e33c6a775b
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:26.226346Z'
      startTime: '2027-01-01T06:29:29.592458Z'
      state: Ended
      superseded: false
  startTime: '2027-01-01T06:29:20.201637Z'
  summary: accuracy=1
  workspace: {claimName: main-2-4b21bd-workspace, number: 1, since: '2027-01-01T06:29:30.906559Z', state: Saved,
    uid: 6cf2d634-86e7-4f59-95b1-6b70fadae291}
  writableDatasets: Auto
