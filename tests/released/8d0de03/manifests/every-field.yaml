apiVersion: codabench.org/v1alpha1
kind: Submission
metadata: {name: every-field}
spec:
  confidential: true
  upload: {logs: false, predictions: false, detailedResults: false, scoringOutput: false}
  network: {mode: None}
  requireApproval: true
  mirrorLogs: false
  image: image
  entrypoint: [entrypoint]
  imagePullPolicy: Always
  imagePullSecrets:
  - {name: imagepullsecrets-name}
  submission:
    stored: {sha256: abababababababababababababababababababababababababababababababab}
    writable: true
  predictions: {url: 'https://storage.invalid/data.zip', sha256: abababababababababababababababababababababababababababababababab,
    writable: true}
  runSubmissionCommand: true
  ingestion:
    timeLimitSeconds: 2
    resources:
      requests: {cpu: 2, memory: 3Gi}
      limits: {memory: 5Gi, nvidia.com/gpu: 1}
    destinationsFrom: {secretName: ingestion-destinationsfrom-secretname}
    program:
      files: {scoring: ingestion-program-files-scoring}
      writable: true
    inputData:
      claim: {name: ingestion-inputdata-claim-name, path: ingestion-inputdata-claim-path}
      writable: true
    duringScoring: true
    seesScoringFiles: true
    failOnError: true
  scoring:
    timeLimitSeconds: 2
    resources:
      requests: {cpu: 2, memory: 3Gi}
      limits: {memory: 5Gi, nvidia.com/gpu: 1}
    destinationsFrom: {secretName: scoring-destinationsfrom-secretname}
    program:
      files: {scoring: scoring-program-files-scoring}
      writable: true
    referenceData:
      urlFrom:
        secretKeyRef: {name: scoring-referencedata-urlfrom-secretkeyref-name, key: scoring-referencedata-urlfrom-secretkeyref-key}
      sha256: abababababababababababababababababababababababababababababababab
      writable: true
    submissionInResults: false
  placement:
    nodeSelector: {scoring: placement-nodeselector-scoring}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: zone
              operator: In
              values: [north]
    tolerations:
    - {key: gpu, operator: Equal, value: big, effect: NoExecute, tolerationSeconds: 7}
  priorityClassName: priorityclassname
  volumes:
    data: {name: volumes-data-name, path: volumes-data-path}
    reference: {name: volumes-reference-name, path: volumes-reference-path}
  workspaceSize: 7Gi
  cancelled: true
