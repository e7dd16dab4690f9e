apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: ingestion
  namespace: test-55cee742
  uid: 5292eebf-65df-448b-80ac-69856309a90e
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
          , flush=True)\ngate()\nprint(\"after\")\nPath(\"/app/output/answer\").write_text(\"42\")\n", metadata.yaml: 'command:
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
    files: {model.py: 'ANSWER = 42

        '}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  archivePath: submissions/ingestion/20261225T210113Z-5292eebf
  conditions:
  - {lastTransitionTime: '2026-12-25T21:01:13Z', message: Running the ingestion program on node2., reason: Running,
    status: Unknown, type: Succeeded}
  gateway:
    reports:
      ingestion: {attempt: 1, logsSaved: false, podUid: 3e683a59-b0f6-4d86-8d96-06be06a52e84, startTime: '2026-12-25T21:01:16.440644Z'}
  message: Running the ingestion program on node2.
  node: node2
  phase: Ingesting
  policy:
    confidential: false
    mirrorLogs: true
    network: {mode: Internet}
    requireApproval: false
    upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
  publicMessage: Running the ingestion program on node2.
  reason: Running
  since: '2026-12-25T21:01:17.466485Z'
  stages:
    ingestion:
      attempt: 1
      createTime: '2026-12-25T21:01:13.790098Z'
      exitCodes: {}
      job: ingestion-ingestion
      jobUid: 72168b67-3d0e-47cb-b6c5-4b96800e6616
      scheduleTime: '2026-12-25T21:01:14Z'
      startTime: '2026-12-25T21:01:16.440644Z'
      state: Running
      superseded: false
  startTime: '2026-12-25T21:01:13.790098Z'
  workspace: {claimName: ingestion-workspace, number: 1, state: InUse, uid: 0986c505-d666-449f-a4cd-1e7c840ff0be}
