apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: ingestion
  namespace: test-4669c45b
  uid: 5199c23e-e958-48af-ac14-8811da362917
  creationTimestamp: '2027-01-01T06:29:37Z'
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
  allocations:
  - {attempt: 1, cpu: 0.002, gpus: 0, memory: 335544320, stage: ingestion, startTime: '2027-01-01T06:29:38Z'}
  archivePath: submissions/ingestion/20270101T062937Z-5199c23e
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:37Z', message: Running the ingestion program on node2., reason: Running,
    status: Unknown, type: Succeeded}
  gateway:
    reports:
      ingestion: {attempt: 1, logsSaved: false, podUid: 9b886ea2-aa75-4117-aba4-d12cd07bc21d, startTime: '2027-01-01T06:29:44.266605Z'}
  message: Running the ingestion program on node2.
  node: node2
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
  publicMessage: Running the ingestion program on node2.
  reason: Running
  since: '2027-01-01T06:29:45.349868Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:37.485922Z'
      exitCodes: {}
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: ingestion-ingestion
      jobUid: 93865406-cc5e-4492-94c7-968f99829ac8
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:38Z'
      startTime: '2027-01-01T06:29:44.266605Z'
      state: Running
      superseded: false
  startTime: '2027-01-01T06:29:37.485922Z'
  workspace: {claimName: ingestion-workspace, number: 1, state: InUse, uid: 5dafe392-581c-4574-be57-900d549349c7}
