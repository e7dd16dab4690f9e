# Data on a volume that is already in the cluster: mounted read-only, and never copied.
# The Job stands in for whoever put it there.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: example-ward
spec:
  accessModes: [ReadWriteOnce]  # For real data on several nodes, use ReadOnlyMany or ReadWriteMany.
  resources:
    requests: {storage: 10Mi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: example-ward
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: fill
          image: python:3.11-slim
          command: [sh, -ec, "echo 36.5 37.0 39.0 > /ward/draft && mv /ward/draft /ward/temperatures.txt"]
          volumeMounts: [{name: ward, mountPath: /ward}]
      volumes:
        - name: ward
          persistentVolumeClaim: {claimName: example-ward}
---
apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: claim
spec:
  image: python:3.11-slim
  submission:
    files:
      threshold.txt: "38"
  ingestion:
    inputData:
      claim: {name: example-ward}
    program:
      files:
        metadata.yaml: "command: python ingest.py"
        ingest.py: |
          import os
          import time

          while not os.path.exists("/app/input_data/temperatures.txt"):  # only since the Job starts with us
              time.sleep(0.1)
          threshold = float(open("/app/ingested_program/threshold.txt").read())
          temperatures = map(float, open("/app/input_data/temperatures.txt").read().split())
          print("fevers:", sum(t > threshold for t in temperatures), file=open("/app/output/fevers.txt", "w"))
  scoring:
    program:
      files:
        metadata.yaml: "command: cp /app/input/res/fevers.txt /app/output/scores.txt"
