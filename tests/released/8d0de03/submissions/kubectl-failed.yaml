apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: failed
  namespace: test-55cee742
  uid: 8583dd31-0193-4876-ae12-21304e21880f
  creationTimestamp: '2026-12-25T21:01:02Z'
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
  archivePath: submissions/failed/20261225T210102Z-8583dd31
  completionTime: '2026-12-25T21:01:12.680635Z'
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:12Z', message: The scoring program exited with code 1., reason: ScoringFailed,
    status: 'False', type: Succeeded}
  fault: Organizer
  gateway:
    archived: true
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        logsSaved: true
        podUid: 4aa8065e-1ea2-41c7-8842-2a5a473233bc
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs: {}
        resultTime: '2026-12-25T21:01:10.976269Z'
      scoring:
        attempt: 1
        logsSaved: true
        podUid: fb907ac6-f259-426b-a112-307513057a79
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 1, lastWords: no scores, outOfMemory: false, seconds: 0.059, stopped: false}
        resultTime: '2026-12-25T21:01:12.410774Z'
        startTime: '2026-12-25T21:01:12.322940Z'
  message: The scoring program exited with code 1. The scoring program's last words were 'no scores'.
  node: node1
  phase: Failed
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
    stage: scoring, time: '2026-12-25T21:01:12.408943Z', why: It has no destination.}
  - {bytes: 10, count: 1, host: '', name: scoring.stderr, outcome: Withheld, output: log, sha256: 0359c6a15b2f2bcaabb527053dc01f60e35a68fa8e12ab2a1dcb9cc6a17f6ff9,
    stage: scoring, time: '2026-12-25T21:01:12.410478Z', why: It has no destination.}
  - {bytes: 303, count: 1, host: '', name: predictions, outcome: Withheld, output: predictions, sha256: f9ae413a33a483d90f5b131bb10a0980efd172e66fa0d1f03ecf264dd8a62d17,
    stage: ingestion, time: '2026-12-25T21:01:12.442705Z', why: It has no destination.}
  - {bytes: 199, count: 1, host: '', name: scoringOutput, outcome: Withheld, output: scoringOutput, sha256: bf9a56f7fe2e869c3b3db720f1e1a9d015f25d56c69980d0759ec2369805c8e1,
    stage: scoring, time: '2026-12-25T21:01:12.448729Z', why: It has no destination.}
  since: '2026-12-25T21:01:12.680635Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:08.718854Z'
      exitCodes: {}
      finishTime: '2026-12-25T21:01:10.987371Z'
      job: failed-ingestion
      jobUid: c7ab9961-cb46-4596-859d-0a1071d1de53
      scheduleTime: '2026-12-25T21:01:09Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      createTime: '2026-12-25T21:01:10.987371Z'
      exitCodes: {scoring: 1}
      failure: {detail: The scoring program's last words were 'no scores'., fault: Organizer, message: The scoring
          program exited with code 1., passing: false, reason: ScoringFailed}
      finishTime: '2026-12-25T21:01:12.680635Z'
      job: failed-scoring
      jobUid: 72f58355-cfc2-4f44-a4c6-3c2bf693b20b
      scheduleTime: '2026-12-25T21:01:11Z'
      startTime: '2026-12-25T21:01:12.322940Z'
      state: Ended
      superseded: false
  startTime: '2026-12-25T21:01:08.718854Z'
  workspace: {claimName: failed-workspace, number: 1, since: '2026-12-25T21:01:12.680635Z', state: Saved, uid: c7482671-ad79-4143-aa26-86c6ff66707d}
