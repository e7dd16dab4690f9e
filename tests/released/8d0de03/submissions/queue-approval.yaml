apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: reviewed-3-72dad5
  namespace: test-55cee742
  uid: 60a3a13a-6c8b-44ea-aae6-a61be397bf35
  creationTimestamp: '2026-12-25T21:01:01Z'
  labels: {codabench.org/id: '3', codabench.org/participant: '1', codabench.org/queue: reviewed}
  annotations: {codabench.org/dialect: newer, codabench.org/ingestion-task: 19a4186d-ba54-448a-b731-5da910e2cb92,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"fba99e0d3fc513a16740b10059d97c3ccf3f2988bbdade7a37a108715113ced1","time":"2026-12-25T21:01:01.962678Z"}]}',
    codabench.org/scoring-task: 56216137-a9a9-47dc-a546-8d17237e4c62, codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: reviewed-3-72dad5-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: reviewed-3-72dad5-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: reviewed-3-72dad5-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: true
  runSubmissionCommand: false
  scoring:
    destinationsFrom: {secretName: reviewed-3-72dad5-scoring-urls}
    program:
      urlFrom:
        secretKeyRef: {key: source.scoringProgram, name: reviewed-3-72dad5-scoring-urls}
      writable: false
    referenceData:
      urlFrom:
        secretKeyRef: {key: source.referenceData, name: reviewed-3-72dad5-scoring-urls}
      writable: false
    submissionInResults: true
    timeLimitSeconds: 600
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: reviewed-3-72dad5-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/reviewed-3-72dad5/20261225T210101Z-60a3a13a
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:01Z', message: 'The results wait for a reviewer: `kubectl codabench approve`
      or `reject`.', reason: AwaitingApproval, status: Unknown, type: Succeeded}
  gateway:
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        datasets: {inputData: c69c199f3aa0dee81c7738b777518e4e796aa5f4}
        logsSaved: true
        podUid: f03ffb15-52a3-4039-bae6-3fbcc8905999
        result:
          cacheHits: 1
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.08, stopped: false}
        resultTime: '2026-12-25T21:01:05.160571Z'
        startTime: '2026-12-25T21:01:04.960272Z'
      scoring:
        attempt: 1
        datasets: {referenceData: 73c341bb53df055e3de467aed28645d3d9855f46}
        logsSaved: true
        podUid: c9f3bcc3-161a-415d-a3c2-6e85433fd2b0
        result:
          cacheHits: 1
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.129, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2026-12-25T21:01:08.226203Z'
        startTime: '2026-12-25T21:01:07.896000Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: 'The results wait for a reviewer: `kubectl codabench approve` or `reject`.'
  node: node1
  phase: AwaitingApproval
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: true
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: 'The results wait for a reviewer: `kubectl codabench approve` or `reject`.'
  reason: AwaitingApproval
  receipt:
  - {bytes: 172, count: 4, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: fba99e0d3fc513a16740b10059d97c3ccf3f2988bbdade7a37a108715113ced1,
    time: '2026-12-25T21:01:08.621060Z', why: ''}
  - {bytes: 137, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: b461e620eefbfc9f55b31d8732f35254893627e2eb99112cb1fa597bf1e6ba14,
    time: '2026-12-25T21:01:02.125383Z', why: ''}
  - {bytes: 172, count: 1, host: 10.87.0.2, name: Scoring, outcome: Sent, output: status, sha256: b6b756f088a89d6f4403656c69ff5f0f7f658a921667b4f82dca295193b74bc1,
    time: '2026-12-25T21:01:05.489354Z', why: ''}
  - {bytes: 163, count: 1, host: 10.87.0.2, name: Awaiting validation, outcome: Sent, output: status, sha256: 4a35b1b792750ee15571f9b4cf16e57c68ddee40ba485f8d77d649725cb8aa00,
    time: '2026-12-25T21:01:08.631375Z', why: ''}
  scores: {accuracy: 1}
  since: '2026-12-25T21:01:08.575455Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:01.998481Z'
      exitCodes: {ingestion: 0}
      finishTime: '2026-12-25T21:01:05.462049Z'
      job: reviewed-3-72dad5-ingestion
      jobUid: 9344402e-0e46-4938-87f4-9bd92c4c62c6
      scheduleTime: '2026-12-25T21:01:03Z'
      startTime: '2026-12-25T21:01:04.960272Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      createTime: '2026-12-25T21:01:05.615393Z'
      exitCodes: {scoring: 0}
      finishTime: '2026-12-25T21:01:08.575455Z'
      job: reviewed-3-72dad5-scoring
      jobUid: 8d01d450-340a-450e-bfb1-e1d5edd84ba8
      scheduleTime: '2026-12-25T21:01:05.615393Z'
      startTime: '2026-12-25T21:01:07.896000Z'
      state: Ended
      superseded: false
  startTime: '2026-12-25T21:01:01.998481Z'
  summary: accuracy=1
  workspace: {claimName: reviewed-3-72dad5-workspace, number: 1, state: InUse, uid: ce82f586-61c0-420a-a819-0522ad28b52d}
