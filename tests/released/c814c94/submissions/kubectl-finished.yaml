apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: finished
  namespace: test-4669c45b
  uid: 84ab4940-2bde-4efa-9dd6-2b872d2863f3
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
    stored: {sha256: 3d6ef96d242efb787fdac69c30f8884b71af760df80ffcffb4b7a48fbc587e34}
    writable: false
  upload: {detailedResults: true, logs: true, predictions: true, scoringOutput: true}
status:
  allocations:
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:26.976066Z', gpus: 0, memory: 335544320, stage: ingestion,
    startTime: '2027-01-01T06:29:22Z'}
  - {attempt: 1, cpu: 0.002, finishTime: '2027-01-01T06:29:30.058140Z', gpus: 0, memory: 335544320, stage: scoring,
    startTime: '2027-01-01T06:29:26.976066Z'}
  archivePath: submissions/finished/20270101T062921Z-84ab4940
  completionTime: '2027-01-01T06:29:30.058140Z'
  conditions:
  - {lastTransitionTime: '2027-01-01T06:29:30Z', message: The submission was scored., reason: Succeeded, status: 'True',
    type: Succeeded}
  gateway:
    archived: true
    outputs: Saved
    reports:
      ingestion:
        attempt: 1
        logsSaved: true
        podUid: d2f3aebe-f9ef-457d-a5dc-e58836b02db5
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            ingestion: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.154, stopped: false}
        resultTime: '2027-01-01T06:29:26.298534Z'
        startTime: '2027-01-01T06:29:25.929918Z'
      scoring:
        attempt: 1
        logsSaved: true
        podUid: 1c9538e0-6d73-443c-bdfe-6be1e884c434
        result:
          cacheHits: 0
          hasCommand: false
          hints: []
          notes: []
          programs:
            scoring: {exitCode: 0, lastWords: '', outOfMemory: false, seconds: 0.122, stopped: false}
          scores: {accuracy: 1}
        resultTime: '2027-01-01T06:29:29.989537Z'
        startTime: '2027-01-01T06:29:29.749294Z'
    submissionMd5: b725d00a66f1550259239c5ec503a5d9
  message: The submission was scored.
  node: node2
  phase: Succeeded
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
  publicMessage: The submission was scored.
  reason: Succeeded
  receipt:
  - {bytes: 13, count: 1, host: '', name: ingestion.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: ingestion, time: '2027-01-01T06:29:26.269557Z', why: It has no destination.}
  - {bytes: 0, count: 1, host: '', name: ingestion.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: ingestion, time: '2027-01-01T06:29:26.297769Z', why: It has no destination.}
  - {bytes: 13, count: 1, host: '', name: scoring.stdout, outcome: Withheld, output: log, sha256: 29e05ee313594dc4806022f4669d6eeb5b548bafabea4b69b5ce1c10f2bd3811,
    stage: scoring, time: '2027-01-01T06:29:29.975710Z', why: It has no destination.}
  - {bytes: 0, count: 1, host: '', name: scoring.stderr, outcome: Withheld, output: log, sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,
    stage: scoring, time: '2027-01-01T06:29:29.985476Z', why: It has no destination.}
  - {bytes: 284, count: 1, host: '', name: predictions, outcome: Withheld, output: predictions, sha256: d91215553b8ce03cbbbf22c0fa1ac382b02cff60594a52ad46962296dc4f5ef9,
    stage: ingestion, time: '2027-01-01T06:29:30.081441Z', why: It has no destination.}
  - {bytes: 12, count: 1, host: '', name: detailedResults, outcome: Withheld, output: detailedResults, sha256: 08104daa424059217100a08e826e8c82f467b51e7e518e725ccbdb40444d0eb9,
    stage: scoring, time: '2027-01-01T06:29:30.241049Z', why: It has no destination.}
  - {bytes: 453, count: 1, host: '', name: scoringOutput, outcome: Withheld, output: scoringOutput, sha256: 5db35dfcdf7e0ab65e09e8b78d51fb7efc568a3ea861963a1df5418e42e72d9d,
    stage: scoring, time: '2027-01-01T06:29:30.303347Z', why: It has no destination.}
  scores: {accuracy: 1}
  since: '2027-01-01T06:29:30.058140Z'
  stages:
    ingestion:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:21.050306Z'
      exitCodes: {ingestion: 0}
      finishTime: '2027-01-01T06:29:26.976066Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: finished-ingestion
      jobUid: d0cb5d0a-85fa-455b-b553-f8f1d2f18125
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:22Z'
      startTime: '2027-01-01T06:29:25.929918Z'
      state: Ended
      superseded: false
    scoring:
      attempt: 1
      blocked: false
      createTime: '2027-01-01T06:29:26.976066Z'
      exitCodes: {scoring: 0}
      finishTime: '2027-01-01T06:29:30.058140Z'
      imageDigest: sha256:44541dae003af2fc2f5f691d6cb73cab2cc12c428bcfc686a99c01cf6b2b1def
      inScoringPod: false
      job: finished-scoring
      jobUid: bc427e59-f1ba-4a5d-9b7f-aebc3c212ff5
      refreshesImage: false
      scheduleTime: '2027-01-01T06:29:26.976066Z'
      startTime: '2027-01-01T06:29:29.749294Z'
      state: Ended
      superseded: false
  startTime: '2027-01-01T06:29:21.050306Z'
  summary: accuracy=1
  workspace: {claimName: finished-workspace, number: 1, since: '2027-01-01T06:29:31.159642Z', state: Saved, uid: 07df8aa9-7001-47b3-8d3f-375aab2968c0}
