apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: main-4-fda086
  namespace: test-4669c45b
  uid: 834b5b9c-e202-4bbf-ae71-3dcfb41f27cb
  creationTimestamp: '2027-01-01T06:29:37Z'
  labels: {codabench.org/id: '4', codabench.org/participant: '1', codabench.org/queue: main}
  annotations: {codabench.org/dialect: older, codabench.org/ingestion-task: 3af287f2-1dc3-416d-95e2-b80bca791cab,
    codabench.org/progress: '{"outbox":[{"output":"status","name":"check","outcome":"Sent","host":"10.87.0.2","bytes":43,"sha256":"56efa68c8bb1f45b65d79ed28e36be8962234c7a2c31a9efed2fc612eaa5748f","time":"2027-01-01T06:29:37.313010Z"}]}',
    codabench.org/site: 10.87.0.2, codabench.org/unreported: 'true'}
spec:
  cancelled: false
  confidential: false
  dialect: older
  image: python:3.11-slim
  ingestion:
    destinationsFrom: {secretName: main-4-fda086-ingestion-urls}
    duringScoring: false
    failOnError: false
    inputData:
      urlFrom:
        secretKeyRef: {key: source.inputData, name: main-4-fda086-ingestion-urls}
      writable: false
    program:
      urlFrom:
        secretKeyRef: {key: source.ingestionProgram, name: main-4-fda086-ingestion-urls}
      writable: false
    seesScoringFiles: false
    timeLimitSeconds: 600
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: true
  submission:
    urlFrom:
      secretKeyRef: {key: source.submission, name: main-4-fda086-ingestion-urls}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  allocations:
  - {attempt: 1, cpu: 0.002, gpus: 0, memory: 335544320, stage: ingestion, startTime: '2027-01-01T06:29:38Z'}
  archivePath: submissions/main-4-fda086/20270101T062937Z-834b5b9c
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:37Z', message: Running the ingestion program on node1., reason: Running,
    status: Unknown, type: Succeeded}
  gateway:
    reports:
      ingestion:
        attempt: 1
        datasetSizes: {inputData: 112}
        datasets: {inputData: eb2ae7b7e9820c647598f9da43c5987333601de6}
        logsSaved: false
        podUid: e988d581-30af-4228-bf90-2fe60c6a05a6
        startTime: '2027-01-01T06:29:44.510412Z'
    submissionMd5: 5432cfa08867a112b7490bf9fa12f334
  message: Running the ingestion program on node1.
  node: node1
  phase: Ingesting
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
  publicMessage: Running the ingestion program on node1.
  reason: Running
  receipt:
  - {bytes: 172, count: 4, host: 10.87.0.2, name: check, outcome: Sent, output: status, sha256: 56efa68c8bb1f45b65d79ed28e36be8962234c7a2c31a9efed2fc612eaa5748f,
    time: '2027-01-01T06:29:45.862515Z', why: ''}
  - {bytes: 133, count: 1, host: 10.87.0.2, name: Preparing, outcome: Sent, output: status, sha256: 51df18e854e6897ad485134965a3b197d51d98443d36a4bd637412c754330254,
    time: '2027-01-01T06:29:37.411104Z', why: ''}
  - {bytes: 168, count: 1, host: 10.87.0.2, name: Running, outcome: Sent, output: status, sha256: 399c0af345901f48c063d141d71bf4bd9ecf13047563eaf000c1b670bee8ffd2,
    time: '2027-01-01T06:29:45.915173Z', why: ''}
  - {bytes: 57, count: 1, host: 10.87.0.2, name: ingestion.stderr, outcome: Sent, output: liveLog, sha256: dc34929bfb07cbb30fead6d2dbc08475860ba9eea8f1a6eb99ef4d8221edf962,
    time: '2027-01-01T06:29:45.971174Z', why: ''}
  - {bytes: 48, count: 1, host: 10.87.0.2, name: ingestion.stdout, outcome: Sent, output: liveLog, sha256: e206793685c29e807d10f503fefa6496742a51b6b19361910d3cdb3e5cc424fe,
    time: '2027-01-01T06:29:45.971217Z', why: ''}
  since: '2027-01-01T06:29:45.723751Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:37.362728Z'
      exitCodes: {}
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: main-4-fda086-ingestion
      jobUid: 65ff5231-38f1-41c2-8da6-e699137bc06d
      refreshesImage: true
      scheduleTime: '2027-01-01T06:29:38Z'
      startTime: '2027-01-01T06:29:44.510412Z'
      state: Running
      superseded: false
  startTime: '2027-01-01T06:29:37.362728Z'
  workspace: {claimName: main-4-fda086-workspace, number: 1, state: InUse, uid: b7d48bef-a605-4079-b962-e6789fcb5199}
  writableDatasets: Auto
