apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-4-c11a81
  namespace: test-55cee742
  uid: 6143ad9d-17b6-4c00-b115-e38f504ba196
  creationTimestamp: '2026-12-25T21:01:13Z'
  labels: {codabench.org/id: '4', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: be490cf4-051a-42f7-b54d-affb8b73497b,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"2924da2665ee455e7e706bf4980bbec20ced9f59a7777e7c9753043565581c41","time":"2026-12-25T21:01:13.706941Z"}]}',
    codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-4-c11a81-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-4-c11a81-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-4-c11a81-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-4-c11a81-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/main-4-c11a81/20261225T210113Z-6143ad9d
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:13Z', message: Running the ingestion program on node1., reason: Running,
    status: Unknown, type: Succeeded}
  gateway:
    reports:
      ingestion:
        attempt: 1
        datasets: {inputData: c69c199f3aa0dee81c7738b777518e4e796aa5f4}
        logsSaved: false
        podUid: 70e4c6e8-e24b-4256-af03-1a71a13e04bf
        startTime: '2026-12-25T21:01:16.680259Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: Running the ingestion program on node1.
  node: node1
  phase: Ingesting
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: false
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: Running the ingestion program on node1.
  reason: Running
  receipt:
  - {bytes: 86, count: 2, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: 2924da2665ee455e7e706bf4980bbec20ced9f59a7777e7c9753043565581c41,
    time: '2026-12-25T21:01:13.770393Z', why: ''}
  - {bytes: 133, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: 95c6fbe00e01247026839f431c32c27f401b054ac8886eaf65ca1fe42901cd02,
    time: '2026-12-25T21:01:13.825879Z', why: ''}
  since: '2026-12-25T21:01:17.698028Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:13.727677Z'
      exitCodes: {}
      job: main-4-c11a81-ingestion
      jobUid: 269570c7-5970-40bb-8313-46f4deee52cc
      scheduleTime: '2026-12-25T21:01:15Z'
      startTime: '2026-12-25T21:01:16.680259Z'
      state: Running
      superseded: false
  startTime: '2026-12-25T21:01:13.727677Z'
  workspace: {claimName: main-4-c11a81-workspace, number: 1, state: InUse, uid: 50d80e3f-e764-4c16-a3c8-a8773a58e3ca}
