# Zips from a server: one by `url`, and one by `urlFrom`, as a signed URL should be.
# The pod and the Service stand in for an object store.
apiVersion: v1
kind: Pod
metadata:
  name: example-store
  labels: {app: example-store}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: store
      image: python:3.11-slim
      workingDir: /tmp
      command: [sh, -ec]
      args:
        - |
          echo 3 1 2 > sorted.txt && python -m zipfile -c submission.zip sorted.txt
          echo 1 2 3 > answers.txt && python -m zipfile -c reference.zip answers.txt
          exec python -m http.server 8000
      readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: example-store
spec:
  selector: {app: example-store}
  ports: [{port: 8000}]
---
apiVersion: v1
kind: Secret
metadata:
  name: example-urls
stringData:
  reference: http://example-store:8000/reference.zip?Signature=example
---
apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: downloads
spec:
  image: python:3.11-slim
  submission:
    url: http://example-store:8000/submission.zip
  scoring:
    referenceData:
      urlFrom:
        secretKeyRef: {name: example-urls, key: reference}
    program:
      files:
        metadata.yaml: "command: python score.py"
        score.py: |
          given = open("/app/input/res/sorted.txt").read().split()
          answers = open("/app/input/ref/answers.txt").read().split()
          print("found:", len(set(given) & set(answers)), file=open("/app/output/scores.txt", "w"))
