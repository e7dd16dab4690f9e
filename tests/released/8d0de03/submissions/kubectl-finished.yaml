apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: finished
  namespace: test-55cee742
  uid: 4aa041ec-1a02-4285-9726-9ce875ed3906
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
  requireApproval: false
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
    stored: {sha256: b4f1cb30920a01ea307361c4dd69a6dd6eee61c2dfa5c26e35ad28892513dd11}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/finished/20261225T210102Z-4aa041ec
  completionTime: '2026-12-25T21:01:09.375818Z'
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:09Z', message: The submission was scored., reason: Succeeded, status: 'True',
    type: Succeeded}
  gateway:
    archived: true
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        logsSaved: true
        podUid: 3e0f28c7-d934-41ac-96f8-d6c207964f84
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.031, stopped: false}
        resultTime: '2026-12-25T21:01:05.350697Z'
        startTime: '2026-12-25T21:01:05.301603Z'
      scoring:
        attempt: 1
        logsSaved: true
        podUid: 6e865424-ec78-49b5-b449-18fc0fc2ee4a
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.107, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2026-12-25T21:01:08.565291Z'
        startTime: '2026-12-25T21:01:08.405808Z'
    submissionMd5: 90345be7a6608ff788fa1a2b46a2847d
  message: The submission was scored.
  node: node2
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
  - {bytes: 13, count: 1, host: '', name: ingestion.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: ingestion, time: '2026-12-25T21:01:05.349663Z', why: It has no destination.}
  - {bytes: 0, count: 1, host: '', name: ingestion.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: ingestion, time: '2026-12-25T21:01:05.350381Z', why: It has no destination.}
  - {bytes: 13, count: 1, host: '', name: scoring.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: scoring, time: '2026-12-25T21:01:08.563087Z', why: It has no destination.}
  - {bytes: 0, count: 1, host: '', name: scoring.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: scoring, time: '2026-12-25T21:01:08.564930Z', why: It has no destination.}
  - {bytes: 290, count: 1, host: '', name: predictions, outcome: Withheld, output: predictions, sha256: d531bc16791baac5688a6f65ef327f5bda4a30b7caf476e6706101340a7440b4,
    stage: ingestion, time: '2026-12-25T21:01:08.645387Z', why: It has no destination.}
  - {bytes: 12, count: 1, host: '', name: detailedResults, outcome: Withheld, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2026-12-25T21:01:08.654404Z', why: It has no destination.}
  - {bytes: 445, count: 1, host: '', name: scoringOutput, outcome: Withheld, output: scoringOutput, sha256: 1110ad8ff10c1d701095e49d82097bd667532279947260be67e50df3380d4481,
    stage: scoring, time: '2026-12-25T21:01:08.668046Z', why: It has no destination.}
  scores: {accuracy: 1}
  since: '2026-12-25T21:01:09.375818Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:02.629790Z'
      exitCodes: {ingestion: 0}
      finishTime: '2026-12-25T21:01:06.120402Z'
      job: finished-ingestion
      jobUid: 06fd774e-c973-4be3-a57f-3167ccc665fc
      scheduleTime: '2026-12-25T21:01:03Z'
      startTime: '2026-12-25T21:01:05.301603Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      createTime: '2026-12-25T21:01:06.120402Z'
      exitCodes: {scoring: 0}
      finishTime: '2026-12-25T21:01:09.375818Z'
      job: finished-scoring
      jobUid: f85b15c3-2a3e-4394-ac77-1e98795f530b
      scheduleTime: '2026-12-25T21:01:06.120402Z'
      startTime: '2026-12-25T21:01:08.405808Z'
      state: Ended
      superseded: false
  startTime: '2026-12-25T21:01:02.629790Z'
  summary: accuracy=1
  workspace: {claimName: finished-workspace, number: 1, since: '2026-12-25T21:01:09.375818Z', state: Saved, uid: 1c4f4341-2619-421a-afc8-cc26116c9c03}
