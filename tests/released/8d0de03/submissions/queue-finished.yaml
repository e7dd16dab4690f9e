apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-2-8b4db5
  namespace: test-55cee742
  uid: b0f04273-2854-4c99-9cc6-0d53fb7a9a77
  creationTimestamp: '2026-12-25T21:01:01Z'
  labels: {codabench.org/id: '2', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: c2b0b7ff-36ec-431f-a40c-c5fec143c686,
    codabench.org/scoring-task: 3f285f20-8860-401a-870d-c1dad02d7316, codabench.org/site: 10.87.0.2}
spec:
  cancelled: false
  confidential: false
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-2-8b4db5-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-2-8b4db5-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-2-8b4db5-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  scoring:
    destinationsFrom: {secretName: main-2-8b4db5-scoring-urls}
    program:
      urlFrom:
        secretKeyRef: {key: source.scoringProgram, name: main-2-8b4db5-scoring-urls}
      writable: false
    referenceData:
      urlFrom:
        secretKeyRef: {key: source.referenceData, name: main-2-8b4db5-scoring-urls}
      writable: false
    submissionInResults: true
    timeLimitSeconds: 600
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-2-8b4db5-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/main-2-8b4db5/20261225T210101Z-b0f04273
  completionTime: '2026-12-25T21:01:08.670100Z'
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
        podUid: b24acb52-d688-47c0-aca5-aac303a34f05
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.119, stopped: false}
        resultTime: '2026-12-25T21:01:04.836468Z'
        startTime: '2026-12-25T21:01:04.568779Z'
      scoring:
        attempt: 1
        datasets: {referenceData: 73c341bb53df055e3de467aed28645d3d9855f46}
        logsSaved: true
        podUid: 07cd3740-f4b6-4c3e-864b-933593588bae
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.091, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2026-12-25T21:01:07.779563Z'
        startTime: '2026-12-25T21:01:07.465356Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: The submission was scored.
  node: node1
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
  - {bytes: 215, count: 5, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: 5d874f1390a6a5e70ee744f529e5a467a43aac5579fc24ae91c09b0cddbca3f6,
    time: '2026-12-25T21:01:10.814212Z', why: ''}
  - {bytes: 133, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: 5d16c85a44a55ddae6e293b55557c0b56d0524fc433d496928d67ee06c453e4b,
    time: '2026-12-25T21:01:01.970232Z', why: ''}
  - {bytes: 290, count: 1, host: 10.87.0.2, name: predictions, outcome: Sent, output: predictions, sha256: cca93ff0df2b941ec618c9d6cb246ee202b326902f3dbc9de8820e6a7fb1ca93,
    stage: ingestion, time: '2026-12-25T21:01:04.804038Z', why: ''}
  - {bytes: 11, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: log, sha256: cf1e336472714312dc08fd0caf6f31133a76dfe2cb238d12ec1e425c2ab3bbe7,
    stage: ingestion, time: '2026-12-25T21:01:04.915634Z', why: ''}
  - {bytes: 20, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: log, sha256: 636ade872565400851e8c59b74c2e7bb95b59f7046d0ce444ed70127906c867a,
    stage: ingestion, time: '2026-12-25T21:01:04.918022Z', why: ''}
  - {bytes: 168, count: 1, host: 10.87.0.2, name: Scoring, outcome: Sent, output: status, sha256: d58ca58805296239de12bcf901a3fe90f99a8fab6d3e710034ab4a58e63a315f,
    time: '2026-12-25T21:01:04.963858Z', why: ''}
  - {bytes: 57, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: liveLog, sha256: dc34929bfb07cbb30fead6d2dbc08475860ba9eea8f1a6eb99ef4d8221edf962,
    time: '2026-12-25T21:01:05.494212Z', why: ''}
  - {bytes: 48, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: liveLog, sha256: e206793685c29e807d10f503fefa6496742a51b6b19361910d3cdb3e5cc424fe,
    time: '2026-12-25T21:01:05.494233Z', why: ''}
  - {bytes: 12, count: 1, host: 10.87.0.2, name: detailedResults, outcome: Sent, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2026-12-25T21:01:07.693980Z', why: ''}
  - {bytes: 445, count: 1, host: 10.87.0.2, name: scoringOutput, outcome: Sent, output: scoringOutput, sha256: 0c80d2bd0c7b07e17e784c0a54beb9d80cb59a715e50449f4801103f29696a61,
    stage: scoring, time: '2026-12-25T21:01:07.767740Z', why: ''}
  - {bytes: 0, count: 1, host: 10.87.0.2, name: scoring.stderr, outcome: Sent, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: scoring, time: '2026-12-25T21:01:07.916930Z', why: ''}
  - {bytes: 8, count: 1, host: 10.87.0.2, name: scoring.stdout, outcome: Sent, output: log, sha256: a5d60694540f720fc4593f175b97ea859b3a7107c1b78ea914da85bf131021e7,
    stage: scoring, time: '2026-12-25T21:01:07.935318Z', why: ''}
  - {bytes: 34, count: 1, host: 10.87.0.2, name: detailedResultsNotice, outcome: Sent, output: liveLog, sha256: c53cbb347a3911a8aa0b16c8d499a364b4de7512bce75e0a4e1fb298d124a254,
    time: '2026-12-25T21:01:07.880988Z', why: ''}
  - {bytes: 43, count: 1, host: 10.87.0.2, name: scoring.stdout, outcome: Sent, output: liveLog, sha256: 3828c97970c1bcf7c6e484b6e9a90b2850bfe1277780f305b2f87937655542d4,
    time: '2026-12-25T21:01:07.881027Z', why: ''}
  - {bytes: 129, count: 1, host: 10.87.0.2, name: Running, outcome: Sent, output: status, sha256: 73c9987490f779d1a209958ea9d8cdb9ab79433aee46e12dc61dc897a460bf0f,
    time: '2026-12-25T21:01:08.724403Z', why: ''}
  - {bytes: 75, count: 1, host: 10.87.0.2, name: Finished, outcome: Sent, output: status, sha256: 4357f64bc8ecd9b3593d2dee45796e279b23410e0584ea8964f4e8683a3becdf,
    time: '2026-12-25T21:01:08.750086Z', why: ''}
  - {bytes: 79, count: 1, host: 10.87.0.2, name: scores, outcome: Sent, output: scores, sha256: 94e0fc2bb4f904d5e1e7ba996c94b3990070018eb1364ca95ad3c513d54b885a,
    time: '2026-12-25T21:01:08.777094Z', why: ''}
  scores: {accuracy: 1}
  since: '2026-12-25T21:01:08.670100Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:01.912074Z'
      exitCodes: {ingestion: 0}
      finishTime: '2026-12-25T21:01:05.443623Z'
      job: main-2-8b4db5-ingestion
      jobUid: b097b7c1-c9d5-45fb-af10-1ead0d773922
      scheduleTime: '2026-12-25T21:01:03Z'
      startTime: '2026-12-25T21:01:04.568779Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      createTime: '2026-12-25T21:01:05.443623Z'
      exitCodes: {scoring: 0}
      finishTime: '2026-12-25T21:01:08.670100Z'
      job: main-2-8b4db5-scoring
      jobUid: 1eabfe8d-fa00-4a70-89d5-fe6c4937a76f
      scheduleTime: '2026-12-25T21:01:05.443623Z'
      startTime: '2026-12-25T21:01:07.465356Z'
      state: Ended
      superseded: false
  startTime: '2026-12-25T21:01:01.912074Z'
  summary: accuracy=1
  workspace: {claimName: main-2-8b4db5-workspace, number: 1, since: '2026-12-25T21:01:08.670100Z', state: Saved,
    uid: db975c20-87f5-46a0-a6a6-7f025ce4a63e}
