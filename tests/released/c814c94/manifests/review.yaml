# A result that waits for a reviewer. Its scorer draws a page, which `kubectl codabench ui` shows.
apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: review
spec:
  image: python:3.11-slim
  requireApproval: true
  submission:
    files:
      guesses.txt: "liver kidney spleen liver kidney liver spleen liver kidney spleen spleen liver"
  scoring:
    referenceData:
      files:
        answers.txt: "liver kidney spleen liver spleen liver spleen kidney kidney kidney spleen liver"
    program:
      files:
        metadata.yaml: "command: python score.py"
        score.py: |
          import json
          from pathlib import Path

          guesses = Path("/app/input/res/guesses.txt").read_text().split()
          answers = Path("/app/input/ref/answers.txt").read_text().split()
          recall = {}
          for organ in sorted(set(answers)):
              found = [guess == organ for guess, answer in zip(guesses, answers) if answer == organ]
              recall[organ] = sum(found) / len(found)
              print(f"{organ}: {sum(found)} of {len(found)} found")

          bars = "".join(
              f'<text y="{30 * row + 16}">{organ}</text>'
              f'<rect x="70" y="{30 * row}" width="{300 * value}" height="22" fill="teal"/>'
              for row, (organ, value) in enumerate(recall.items())
          )
          output = Path("/app/output")
          (output / "recall.svg").write_text(
              f'<svg xmlns="http://www.w3.org/2000/svg" width="380" height="90" font-family="sans-serif">{bars}</svg>'
          )
          (output / "detailed_results.html").write_text('<h2>Recall by organ</h2><img src="recall.svg" alt="Bars">')
          (output / "scores.json").write_text(json.dumps({"mean_recall": sum(recall.values()) / len(recall)}))
