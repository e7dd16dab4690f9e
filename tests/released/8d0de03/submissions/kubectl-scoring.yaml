apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: scoring
  namespace: test-55cee742
  uid: 2478fdef-1920-490b-bff7-84c01903aa4d
  creationTimestamp: '2026-12-25T21:01:13Z'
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
  requireApproval: false
  runSubmissionCommand: false
  scoring:
    program:
      files: {main.py: "import json, os, sys, threading\nfrom pathlib import Path\ndef score(**scores):\n    Path('/app/output/scores.json').write_text(json.dumps(scores))\n\
          def until(condition):\n    while not condition():\n        threading.Event().wait(0.05)\ndef gate():\n\
          \    until(Path('/dev/shm/open').exists)\ndef forever():\n    threading.Event().wait()\n\nprint(\"before\"\
          , flush=True)\ngate()\nprint(\"after\")\nPath(\"/app/output/detailed_results.html\").write_text(\"<p>final</p>\"\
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
  archivePath: submissions/scoring/20261225T210113Z-2478fdef
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:13Z', message: Running the scoring program on node2., reason: Running,
    status: Unknown, type: Succeeded}
  gateway:
    reports:
      ingestion:
        attempt: 1
        logsSaved: true
        podUid: bd7839fb-7fc9-4179-9146-2030abe3076d
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.064, stopped: false}
        resultTime: '2026-12-25T21:01:16.532192Z'
        startTime: '2026-12-25T21:01:16.402253Z'
      scoring: {attempt: 1, logsSaved: false, podUid: 68f97d04-eb15-468a-a3a3-e538dbcfd9fc, startTime: '2026-12-25T21:01:19.019837Z'}
  message: Running the scoring program on node2.
  node: node2
  phase: Scoring
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: false
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: Running the scoring program on node2.
  reason: Running
  receipt:
  - {bytes: 13, count: 1, host: '', name: ingestion.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: ingestion, time: '2026-12-25T21:01:16.521351Z', why: It has no destination.}
  - {bytes: 0, count: 1, host: '', name: ingestion.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: ingestion, time: '2026-12-25T21:01:16.531846Z', why: It has no destination.}
  since: '2026-12-25T21:01:20.036655Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:13.802738Z'
      exitCodes: {ingestion: 0}
      finishTime: '2026-12-25T21:01:17.551776Z'
      job: scoring-ingestion
      jobUid: 1b248387-8263-4e7d-90f0-89535146b487
      scheduleTime: '2026-12-25T21:01:14Z'
      startTime: '2026-12-25T21:01:16.402253Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      createTime: '2026-12-25T21:01:17.551776Z'
      exitCodes: {}
      job: scoring-scoring
      jobUid: 8d3a3edb-2ec6-4417-93e3-a33a5161550f
      scheduleTime: '2026-12-25T21:01:17.551776Z'
      startTime: '2026-12-25T21:01:19.019837Z'
      state: Running
      superseded: false
  startTime: '2026-12-25T21:01:13.802738Z'
  workspace: {claimName: scoring-workspace, number: 1, state: InUse, uid: ec6555cc-c1f1-40c3-b417-4f70cde7a293}
