# A result submission: there is no ingestion program, so the submitted files are the predictions.
apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: results
spec:
  image: python:3.11-slim
  submission:
    files:
      guesses.txt: "cat dog dog cat"
  scoring:
    referenceData:
      files:
        answers.txt: "cat dog cat cat"
    program:
      files:
        metadata: "command: python $program/score.py $input $output"
        score.py: |
          import sys

          folder, output = sys.argv[1:]
          guesses = open(f"{folder}/res/guesses.txt").read().split()
          answers = open(f"{folder}/ref/answers.txt").read().split()
          right = sum(g == a for g, a in zip(guesses, answers))
          print(f"accuracy: {right / len(answers)}", file=open(f"{output}/scores.txt", "w"))
