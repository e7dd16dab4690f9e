apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: approval
  namespace: test-55cee742
  uid: 930de909-0fd8-449b-bcec-786d69d2ad61
  creationTimestamp: '2026-12-25T21:01:02Z'
  labels: {team: imaging}
spec:
  cancelled: false
  confidential: false
  image: python:3.11-slim
  ingestion:
    duringScoring: false
    failOnError: false
    program:
      files: {main.py: "import json, os, sys, threading\nfrom pathlib import Path\ndef score(**scores):\n    Path('/app/output/scores.json').write_text(json.dumps(scores))\n\
          def until(condition):\n    while not condition():\n        threading.Event().wait(0.05)\ndef gate():\n\
          \    until(Path('/dev/shm/open').exists)\ndef forever():\n    threading.Event().wait()\n\nprint(\"before\"\
          , flush=True)\n\nprint(\"after\")\nPath(\"/app/output/answer\").write_text(\"42\")\n", metadata.yaml: 'command:
          python main.py

          '}
      writable: false
    seesScoringFiles: false
  mirrorLogs: true
  network: {mode: Internet}
  requireApproval: true
  runSubmissionCommand: false
  scoring:
    program:
      files: {main.py: "import json, os, sys, threading\nfrom pathlib import Path\ndef score(**scores):\n    Path('/app/output/scores.json').write_text(json.dumps(scores))\n\
          def until(condition):\n    while not condition():\n        threading.Event().wait(0.05)\ndef gate():\n\
          \    until(Path('/dev/shm/open').exists)\ndef forever():\n    threading.Event().wait()\n\nprint(\"before\"\
          , flush=True)\n\nprint(\"after\")\nPath(\"/app/output/detailed_results.html\").write_text(\"<p>final</p>\"\
          )\nscore(accuracy=float(Path(\"/app/input/res/answer\").read_text() == \"42\"))\n", metadata.yaml: 'command:
          python main.py

          '}
      writable: false
    submissionInResults: true
  submission:
    files: {model.py: 'ANSWER = 42

        '}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/approval/20261225T210102Z-930de909
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:02Z', message: 'The results wait for a reviewer: `kubectl codabench approve`
      or `reject`.', reason: AwaitingApproval, status: Unknown, type: Succeeded}
  gateway:
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        logsSaved: true
        podUid: 293467d2-30e2-4450-b499-e2a980d60036
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.046, stopped: false}
        resultTime: '2026-12-25T21:01:10.342808Z'
        startTime: '2026-12-25T21:01:10.252943Z'
      scoring:
        attempt: 1
        logsSaved: true
        podUid: 06fb512c-ffe3-41e5-aa57-396219b0b125
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.073, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2026-12-25T21:01:12.891874Z'
        startTime: '2026-12-25T21:01:12.624888Z'
  message: 'The results wait for a reviewer: `kubectl codabench approve` or `reject`.'
  node: node2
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
  - {bytes: 13, count: 1, host: '', name: ingestion.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: ingestion, time: '2026-12-25T21:01:10.337768Z', why: It was not approved.}
  - {bytes: 0, count: 1, host: '', name: ingestion.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: ingestion, time: '2026-12-25T21:01:10.342019Z', why: It was not approved.}
  - {bytes: 12, count: 1, host: '', name: detailedResults, outcome: Withheld, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2026-12-25T21:01:12.808480Z', why: It was not approved.}
  - {bytes: 445, count: 1, host: '', name: scoringOutput, outcome: Withheld, output: scoringOutput, sha256: 9b0ba57ae9290e4a30abf89af4d2f3648741be49e6b90cde78bd3db3c955cbd9,
    stage: scoring, time: '2026-12-25T21:01:12.848232Z', why: It was not approved.}
  - {bytes: 13, count: 1, host: '', name: scoring.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: scoring, time: '2026-12-25T21:01:12.872325Z', why: It was not approved.}
  - {bytes: 0, count: 1, host: '', name: scoring.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: scoring, time: '2026-12-25T21:01:12.891451Z', why: It was not approved.}
  - {bytes: 290, count: 1, host: '', name: predictions, outcome: Withheld, output: predictions, sha256: bc4785e969d24935eee87096bcca80a55c059b7819a5628c9228382a4c69a81e,
    stage: ingestion, time: '2026-12-25T21:01:12.963020Z', why: It was not approved.}
  scores: {accuracy: 1}
  since: '2026-12-25T21:01:13.443697Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:08.406772Z'
      exitCodes: {ingestion: 0}
      finishTime: '2026-12-25T21:01:11.426907Z'
      job: approval-ingestion
      jobUid: 84f40f30-7428-41ec-af5a-e50406c9c83e
      scheduleTime: '2026-12-25T21:01:09Z'
      startTime: '2026-12-25T21:01:10.252943Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      createTime: '2026-12-25T21:01:11.426907Z'
      exitCodes: {scoring: 0}
      finishTime: '2026-12-25T21:01:13.443697Z'
      job: approval-scoring
      jobUid: 3e339603-f7eb-4996-9f58-9d55e89a8d76
      scheduleTime: '2026-12-25T21:01:11.426907Z'
      startTime: '2026-12-25T21:01:12.624888Z'
      state: Ended
      superseded: false
  startTime: '2026-12-25T21:01:08.406772Z'
  summary: accuracy=1
  workspace: {claimName: approval-workspace, number: 1, state: InUse, uid: db0f4ffb-ea97-4ace-baae-b50ee5d7f6b3}
