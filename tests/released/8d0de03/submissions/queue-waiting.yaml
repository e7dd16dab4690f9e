apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-6-4ce253
  namespace: test-55cee742
  uid: dcd8b4cd-e6b2-4291-9360-6497354a1e2f
  creationTimestamp: '2026-12-25T21:01:20Z'
  labels: {codabench.org/id: '6', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: 1d002cd1-619c-41c4-a545-efadc1b012ea,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"1a351809594ff23f4bb2c5c78f50c6472c6bf6296123fc6918aab892a08ff00c","time":"2026-12-25T21:01:20.355433Z"}]}',
    codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-6-4ce253-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-6-4ce253-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-6-4ce253-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-6-4ce253-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/main-6-4ce253/20261225T210120Z-dcd8b4cd
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:20Z', message: 'Waiting for a turn: at most 4 Submissions run at once.',
    reason: Queued, status: Unknown, type: Succeeded}
  message: 'Waiting for a turn: at most 4 Submissions run at once.'
  phase: Pending
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: false
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: 'Waiting for a turn: at most 4 Submissions run at once.'
  reason: Queued
  since: '2026-12-25T21:01:20.369948Z'
