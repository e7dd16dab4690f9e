apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-1-e68ab2
  namespace: test-55cee742
  uid: 3e625c16-9b66-4efd-8988-51217ef58d25
  creationTimestamp: '2026-12-25T21:01:01Z'
  labels: {codabench.org/id: '1', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: a612d8af-8f7b-4fe5-9ba3-61872e723890,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"623d7958bd0c3240abd1c96743a0b71848cab50f99fe80798d75799db277193c","time":"2026-12-25T21:01:01.798825Z"}]}',
    codabench.org/scoring-task: b14bbcff-5fec-4bd7-bcf6-02011a1248f1, codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-1-e68ab2-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-1-e68ab2-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-1-e68ab2-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  scoring:
    destinationsFrom: {secretName: main-1-e68ab2-scoring-urls}
    program:
      urlFrom:
        secretKeyRef: {key: source.scoringProgram, name: main-1-e68ab2-scoring-urls}
      writable: false
    referenceData:
      urlFrom:
        secretKeyRef: {key: source.referenceData, name: main-1-e68ab2-scoring-urls}
      writable: false
    submissionInResults: true
    timeLimitSeconds: 600
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-1-e68ab2-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/main-1-e68ab2/20261225T210101Z-3e625c16
  completionTime: '2026-12-25T21:01:08.379107Z'
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:08Z', message: The submission was scored., reason: Succeeded, status: 'True',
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
        datasets: {inputData: c69c199f3aa0dee81c7738b777518e4e796aa5f4}
        logsSaved: true
        podUid: 46863e01-1015-4d5a-9667-37d4ecbe5386
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.108, stopped: false}
        resultTime: '2026-12-25T21:01:04.530746Z'
        startTime: '2026-12-25T21:01:04.319082Z'
      scoring:
        attempt: 1
        datasets: {referenceData: 73c341bb53df055e3de467aed28645d3d9855f46}
        logsSaved: true
        podUid: b6cf6354-ccb2-445f-a934-f81e63c9d674
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 1.215, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2026-12-25T21:01:07.953784Z'
        startTime: '2026-12-25T21:01:06.376784Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: The submission was scored.
  node: node2
  phase: Succeeded
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: false
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: The submission was scored.
  reason: Succeeded
  receipt:
  - {bytes: 129, count: 3, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: 623d7958bd0c3240abd1c96743a0b71848cab50f99fe80798d75799db277193c,
    time: '2026-12-25T21:01:04.678303Z', why: ''}
  - {bytes: 133, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: 5fcc18fd94b5de340efcdadcdbd762ee1a81b2f2b1888b1df858734837e84304,
    time: '2026-12-25T21:01:01.914356Z', why: ''}
  - {bytes: 290, count: 1, host: 10.87.0.2, name: predictions, outcome: Sent, output: predictions, sha256: 6b2e31a23bde1434fd7db3ec992bf69c84756353cc3eca1c518953ed992630b4,
    stage: ingestion, time: '2026-12-25T21:01:04.516425Z', why: ''}
  - {bytes: 20, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: log, sha256: 636ade872565400851e8c59b74c2e7bb95b59f7046d0ce444ed70127906c867a,
    stage: ingestion, time: '2026-12-25T21:01:04.644475Z', why: ''}
  - {bytes: 11, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: log, sha256: cf1e336472714312dc08fd0caf6f31133a76dfe2cb238d12ec1e425c2ab3bbe7,
    stage: ingestion, time: '2026-12-25T21:01:04.644900Z', why: ''}
  - {bytes: 168, count: 1, host: 10.87.0.2, name: Scoring, outcome: Sent, output: status, sha256: 178da3f3709ce3aeed2e55abeac05fda89a279c428aa6d6ff74f9cd4d2f63af4,
    time: '2026-12-25T21:01:04.693970Z', why: ''}
  - {bytes: 57, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: liveLog, sha256: dc34929bfb07cbb30fead6d2dbc08475860ba9eea8f1a6eb99ef4d8221edf962,
    time: '2026-12-25T21:01:05.164441Z', why: ''}
  - {bytes: 48, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: liveLog, sha256: e206793685c29e807d10f503fefa6496742a51b6b19361910d3cdb3e5cc424fe,
    time: '2026-12-25T21:01:05.164475Z', why: ''}
  - {bytes: 12, count: 1, host: 10.87.0.2, name: detailedResults, outcome: Sent, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2026-12-25T21:01:07.789601Z', why: ''}
  - {bytes: 445, count: 1, host: 10.87.0.2, name: scoringOutput, outcome: Sent, output: scoringOutput, sha256: 2a05361a96faf0a6075e0c8bbee5d6f67ac25566a9c7ca13f076e6d19152214f,
    stage: scoring, time: '2026-12-25T21:01:07.940284Z', why: ''}
  - {bytes: 0, count: 1, host: 10.87.0.2, name: scoring.stderr, outcome: Sent, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: scoring, time: '2026-12-25T21:01:08.172276Z', why: ''}
  - {bytes: 8, count: 1, host: 10.87.0.2, name: scoring.stdout, outcome: Sent, output: log, sha256: a5d60694540f720fc4593f175b97ea859b3a7107c1b78ea914da85bf131021e7,
    stage: scoring, time: '2026-12-25T21:01:08.209005Z', why: ''}
  - {bytes: 215, count: 5, host: 10.87.0.2, name: check, outcome: Failed, output: status, sha256: 623d7958bd0c3240abd1c96743a0b71848cab50f99fe80798d75799db277193c,
    time: '2026-12-25T21:01:15.154278Z', why: Answered with HTTP 503.}
  - {bytes: 34, count: 1, host: 10.87.0.2, name: detailedResultsNotice, outcome: Sent, output: liveLog, sha256: c53cbb347a3911a8aa0b16c8d499a364b4de7512bce75e0a4e1fb298d124a254,
    time: '2026-12-25T21:01:08.146166Z', why: ''}
  - {bytes: 43, count: 1, host: 10.87.0.2, name: scoring.stdout, outcome: Sent, output: liveLog, sha256: 3828c97970c1bcf7c6e484b6e9a90b2850bfe1277780f305b2f87937655542d4,
    time: '2026-12-25T21:01:08.146199Z', why: ''}
  scores: {accuracy: 1}
  since: '2026-12-25T21:01:08.379107Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:01.841092Z'
      exitCodes: {ingestion: 0}
      finishTime: '2026-12-25T21:01:05.082716Z'
      job: main-1-e68ab2-ingestion
      jobUid: 9eb336c0-7833-46c9-8a7a-03f47e8853b7
      scheduleTime: '2026-12-25T21:01:03Z'
      startTime: '2026-12-25T21:01:04.319082Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      createTime: '2026-12-25T21:01:05.082716Z'
      exitCodes: {scoring: 0}
      finishTime: '2026-12-25T21:01:08.379107Z'
      job: main-1-e68ab2-scoring
      jobUid: 61b65004-4a66-4422-837b-b5d4cebffca9
      scheduleTime: '2026-12-25T21:01:05.082716Z'
      startTime: '2026-12-25T21:01:06.376784Z'
      state: Ended
      superseded: false
  startTime: '2026-12-25T21:01:01.841092Z'
  summary: accuracy=1
  workspace: {claimName: main-1-e68ab2-workspace, number: 1, since: '2026-12-25T21:01:09.361903Z', state: Saved,
    uid: 93156613-9d81-4545-a795-ff534c14c429}
