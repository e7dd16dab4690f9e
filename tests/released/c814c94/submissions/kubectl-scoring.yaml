apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: scoring
  namespace: test-4669c45b
  uid: 379a6d1d-fca5-4903-9750-4104775183ba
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
  allocations:
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:45.779583Z', gpus: 0, memory: 335544320, stage: ingestion,
    startTime: '2027-01-01T06:29:38Z'}
  - {attempt: 1, cpu: 0.002, gpus: 0, memory: 335544320, stage: scoring, startTime: '2027-01-01T06:29:45.779583Z'}
  archivePath: submissions/scoring/20270101T062937Z-379a6d1d
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:37Z', message: Running the scoring program on node1., reason: Running,
    status: Unknown, type: Succeeded}
  gateway:
    reports:
      ingestion:
        attempt: 1
        logsSaved: true
        podUid: 2d4e7dc1-d6d8-40a2-8eb9-96eb5e2fa7c2
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.32, stopped: false}
        resultTime: '2027-01-01T06:29:45.278908Z'
        startTime: '2027-01-01T06:29:44.683504Z'
      scoring: {attempt: 1, logsSaved: false, podUid: ec396339-9184-4131-af57-89a48f0cf5bd, startTime: '2027-01-01T06:29:49.060550Z'}
  message: Running the scoring program on node1.
  node: node1
  phase: Scoring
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
  publicMessage: Running the scoring program on node1.
  reason: Running
  receipt:
  - {bytes: 13, count: 1, host: '', name: ingestion.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: ingestion, time: '2027-01-01T06:29:45.259310Z', why: It has no destination.}
  - {bytes: 0, count: 1, host: '', name: ingestion.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: ingestion, time: '2027-01-01T06:29:45.278027Z', why: It has no destination.}
  since: '2027-01-01T06:29:50.127498Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:37.494015Z'
      exitCodes: {ingestion: 0}
      finishTime: '2027-01-01T06:29:45.779583Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: scoring-ingestion
      jobUid: 6d4dd833-f4e1-4bed-898e-be2deebe2015
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:38Z'
      startTime: '2027-01-01T06:29:44.683504Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:45.779583Z'
      exitCodes: {}
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: scoring-scoring
      jobUid: 49a009a2-80c4-42b9-be92-a13271e565b8
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:45.779583Z'
      startTime: '2027-01-01T06:29:49.060550Z'
      state: Running
      superseded: false
  startTime: '2027-01-01T06:29:37.494015Z'
  workspace: {claimName: scoring-workspace, number: 1, state: InUse, uid: aa1d0d42-3344-49fb-b01c-ce93a434e6fe}
