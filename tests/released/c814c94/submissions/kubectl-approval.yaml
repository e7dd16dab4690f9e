apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: approval
  namespace: test-4669c45b
  uid: 58918c73-070a-4c6b-91b8-aa583e51e88f
  creationTimestamp: '2027-01-01T06:29:21Z'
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
  allocations:
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:36.025654Z', gpus: 0, memory: 335544320, stage: ingestion,
    startTime: '2027-01-01T06:29:32Z'}
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:36.987065Z', gpus: 0, memory: 335544320, stage: scoring,
    startTime: '2027-01-01T06:29:36.025654Z'}
  archivePath: submissions/approval/20270101T062921Z-58918c73
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:21Z', message: 'The results wait for a reviewer: `kubectl codabench approve`
      or `reject`.', reason: AwaitingApproval, status: Unknown, type: Succeeded}
  gateway:
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        logsSaved: true
        podUid: 2d4e31ec-e481-441b-acb6-bbe10d2aae6c
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.079, stopped: false}
        resultTime: '2027-01-01T06:29:34.926425Z'
        startTime: '2027-01-01T06:29:34.729552Z'
      scoring:
        attempt: 1
        logsSaved: true
        podUid: 56a8b746-e73b-4a4d-b091-8dbfe335e7a8
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.06, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2027-01-01T06:29:36.248360Z'
        startTime: '2027-01-01T06:29:36.096824Z'
  message: 'The results wait for a reviewer: `kubectl codabench approve` or `reject`.'
  node: node1
  phase: AwaitingApproval
  placement:
    nodeSelector: {}
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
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
    stage: ingestion, time: '2027-01-01T06:29:34.916724Z', why: It was not approved.}
  - {bytes: 0, count: 1, host: '', name: ingestion.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: ingestion, time: '2027-01-01T06:29:34.922291Z', why: It was not approved.}
  - {bytes: 12, count: 1, host: '', name: detailedResults, outcome: Withheld, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2027-01-01T06:29:36.208905Z', why: It was not approved.}
  - {bytes: 453, count: 1, host: '', name: scoringOutput, outcome: Withheld, output: scoringOutput, sha256: 42133aaecfca552173d99f48dce84e23c4f420cc8fbfebca2f74510070b67539,
    stage: scoring, time: '2027-01-01T06:29:36.224217Z', why: It was not approved.}
  - {bytes: 13, count: 1, host: '', name: scoring.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: scoring, time: '2027-01-01T06:29:36.240788Z', why: It was not approved.}
  - {bytes: 0, count: 1, host: '', name: scoring.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: scoring, time: '2027-01-01T06:29:36.247159Z', why: It was not approved.}
  - {bytes: 284, count: 1, host: '', name: predictions, outcome: Withheld, output: predictions, sha256: 8ae7b208252cb307868143f1951fbbf0444e4c62374a15c9ff783192e5048b52,
    stage: ingestion, time: '2027-01-01T06:29:36.302339Z', why: It was not approved.}
  scores: {accuracy: 1}
  since: '2027-01-01T06:29:36.987065Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:31.461820Z'
      exitCodes: {ingestion: 0}
      finishTime: '2027-01-01T06:29:36.025654Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: approval-ingestion
      jobUid: 2408f215-e23d-49bb-ac59-c301058f7f22
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:32Z'
      startTime: '2027-01-01T06:29:34.729552Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:36.025654Z'
      exitCodes: {scoring: 0}
      finishTime: '2027-01-01T06:29:36.987065Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: approval-scoring
      jobUid: 5a018c26-d139-42f8-8dd1-49fbfd267e27
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:36.025654Z'
      startTime: '2027-01-01T06:29:36.096824Z'
      state: Ended
      superseded: false
  startTime: '2027-01-01T06:29:31.461820Z'
  summary: accuracy=1
  workspace: {claimName: approval-workspace, number: 1, state: InUse, uid: 5053290b-303e-496b-ae83-d786839d9683}
