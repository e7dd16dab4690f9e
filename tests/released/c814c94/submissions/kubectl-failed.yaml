apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: failed
  namespace: test-4669c45b
  uid: cb1d4faf-4763-4502-84ae-16af734ac94c
  creationTimestamp: '2027-01-01T06:29:21Z'
  labels: {team: imaging}
spec:
  cancelled: false
  confidential: false
  image: python:3.11-slim
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: false
  runSubmissionCommand: false
  scoring:
    program:
      files: {main.py: "import json, os, sys, threading\nfrom pathlib import Path\ndef score(**scores):\n    Path('/app/output/scores.json').write_text(json.dumps(scores))\n\
          def until(condition):\n    while not condition():\n        threading.Event().wait(0.05)\ndef gate():\n\
          \    until(Path('/dev/shm/open').exists)\ndef forever():\n    threading.Event().wait()\nprint('before');\
          \ sys.exit('no scores')", metadata.yaml: 'command: python main.py

          '}
      writable: false
    submissionInResults: true
  submission:
    files: {model.py: 'ANSWER = 42

        '}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  allocations:
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:35.382077Z', gpus: 0, memory: 335544320, stage: scoring,
    startTime: '2027-01-01T06:29:31Z'}
  archivePath: submissions/failed/20270101T062921Z-cb1d4faf
  completionTime: '2027-01-01T06:29:35.382077Z'
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:35Z', message: The scoring program exited with code 1., reason: ScoringFailed,
    status: 'False', type: Succeeded}
  fault: Organizer
  gateway:
    archived: true
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        logsSaved: true
        podUid: db7b34fb-e193-4def-932f-04ada4ae57d2
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs: {}
        resultTime: '2027-01-01T06:29:33.882022Z'
      scoring:
        attempt: 1
        logsSaved: true
        podUid: db7b34fb-e193-4def-932f-04ada4ae57d2
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 1, lastWords: no scores, outOfMemory: false, seconds: 0.085, stopped: false}
        resultTime: '2027-01-01T06:29:34.455380Z'
        startTime: '2027-01-01T06:29:34.094322Z'
  message: The scoring program exited with code 1. The scoring program's stderr ends with 'no scores'.
  node: node2
  phase: Failed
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
  publicMessage: The scoring program exited with code 1.
  reason: ScoringFailed
  receipt:
  - {bytes: 7, count: 1, host: '', name: scoring.stdout, outcome: Withheld, output: log, sha256: 9160d4be34c8695bd172a76c7c7966587ea5a4d991ad22c87b2b91af54aa9ebb,
    stage: scoring, time: '2027-01-01T06:29:34.343119Z', why: It has no destination.}
  - {bytes: 10, count: 1, host: '', name: scoring.stderr, outcome: Withheld, output: log, sha256: 0359c6a15b2f2bcaabb527053dc01f60e35a68fa8e12ab2a1dcb9cc6a17f6ff9,
    stage: scoring, time: '2027-01-01T06:29:34.430985Z', why: It has no destination.}
  - {bytes: 298, count: 1, host: '', name: predictions, outcome: Withheld, output: predictions, sha256: 5abe3ce80970bb2591b97ff95fac1b20b026244089d3546d30d2e21e813bea99,
    stage: ingestion, time: '2027-01-01T06:29:34.601188Z', why: It has no destination.}
  - {bytes: 210, count: 1, host: '', name: scoringOutput, outcome: Withheld, output: scoringOutput, sha256: 29e9ff5371bfb383609e4ed9993c78d43c8b19af46aad2ba7e3e41aba5aa407e,
    stage: scoring, time: '2027-01-01T06:29:34.677474Z', why: It has no destination.}
  since: '2027-01-01T06:29:35.382077Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:30.237313Z'
      exitCodes: {}
      finishTime: '2027-01-01T06:29:31Z'
      inScoringPod: true
      job: failed-scoring
      jobUid: 0020103e-6395-45cc-ae53-6302bc0f95da
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:31Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:30.237313Z'
      exitCodes: {scoring: 1}
      failure: {detail: The scoring program's stderr ends with 'no scores'., fault: Organizer, message: The scoring
          program exited with code 1., passing: false, reason: ScoringFailed}
      finishTime: '2027-01-01T06:29:35.382077Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: failed-scoring
      jobUid: 0020103e-6395-45cc-ae53-6302bc0f95da
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:31Z'
      startTime: '2027-01-01T06:29:34.094322Z'
      state: Ended
      superseded: false
  startTime: '2027-01-01T06:29:30.237313Z'
  workspace: {claimName: failed-workspace, number: 1, since: '2027-01-01T06:29:35.382077Z', state: Saved, uid: 59b2f6df-8dbc-4723-9785-18020de9d287}
