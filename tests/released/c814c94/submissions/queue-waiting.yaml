apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-6-1b267e
  namespace: test-4669c45b
  uid: 4ebdfbf4-735e-4c5e-8e1b-9c5edbed60f5
  creationTimestamp: '2027-01-01T06:29:50Z'
  labels: {codabench.org/id: '6', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: 3e31ee97-e016-4203-b803-f8896f98d951,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"960077b70c3147b70a365f897d021a2e46775f005023ec7215955a95c06c18f8","time":"2027-01-01T06:29:50.921751Z"}]}',
    codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  dialect: older
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-6-1b267e-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-6-1b267e-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-6-1b267e-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-6-1b267e-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/main-6-1b267e/20270101T062950Z-4ebdfbf4
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:50Z', message: 'Waiting for a turn: at most 4 Submissions run at once.',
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
  since: '2027-01-01T06:29:50.961024Z'
