# Ingestion during scoring: both programs run at once, and talk through /app/shared.
apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: during-scoring
spec:
  image: python:3.11-slim
  submission:
    files:
      agent.py: |
        def answer(question):
            return question ** 2
  ingestion:
    duringScoring: true
    program:
      files:
        metadata.yaml: "command: python play.py"
        post.py: &post |
          import os
          import time

          def send(name, number):
              with open(f"/app/shared/{name}.draft", "w") as file:
                  file.write(str(number))
              os.rename(f"/app/shared/{name}.draft", f"/app/shared/{name}")

          def receive(name):
              while not os.path.exists(f"/app/shared/{name}"):
                  time.sleep(0.01)
              return int(open(f"/app/shared/{name}").read())
        play.py: |
          import sys

          from post import receive, send
          sys.path.append("/app/ingested_program")
          from agent import answer

          for turn in range(5):
              send(f"answer-{turn}", answer(receive(f"question-{turn}")))
  scoring:
    program:
      files:
        metadata.yaml: "command: python judge.py"
        post.py: *post
        judge.py: |
          from post import receive, send

          right = 0
          for turn in range(5):
              send(f"question-{turn}", turn + 2)
              right += receive(f"answer-{turn}") == (turn + 2) ** 2
          print(f"right: {right}", file=open("/app/output/scores.txt", "w"))
