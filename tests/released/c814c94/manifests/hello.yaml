# A code submission: ingestion runs the participant's function, and scoring compares it with the answers.
apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: hello
spec:
  image: python:3.11-slim
  submission:
    files:
      model.py: |
        def predict(x):
            return 2 * x
  ingestion:
    inputData:
      files:
        inputs.txt: "1 2 3 4"
    program:
      files:
        metadata.yaml: "command: python ingest.py"
        ingest.py: |
          import sys
          sys.path.append("/app/ingested_program")
          from model import predict

          inputs = open("/app/input_data/inputs.txt").read().split()
          print("Predicting", len(inputs), "values")
          with open("/app/output/predictions.txt", "w") as file:
              print(*(predict(int(x)) for x in inputs), file=file)
  scoring:
    referenceData:
      files:
        answers.txt: "2 4 6 9"
    program:
      files:
        metadata.yaml: "command: python score.py"
        score.py: |
          import json

          predictions = open("/app/input/res/predictions.txt").read().split()
          answers = open("/app/input/ref/answers.txt").read().split()
          right = sum(p == a for p, a in zip(predictions, answers))
          print(right, "of", len(answers), "are right")
          with open("/app/output/scores.json", "w") as file:
              json.dump({"accuracy": right / len(answers)}, file)
