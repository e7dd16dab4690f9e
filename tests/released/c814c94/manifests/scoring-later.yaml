# Scoring that arrives later, as it does from Codabench. This stops at AwaitingScoring, until:
#   kubectl patch submission scoring-later --type merge --patch-file manifests/examples/scoring-later.patch
apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: scoring-later
spec:
  image: python:3.11-slim
  submission:
    files:
      words.txt: "one two three"
  ingestion:
    program:
      files:
        metadata.yaml: |
          command: sh -c 'wc -w < /app/ingested_program/words.txt > /app/output/count'
