"""Compares the predictions with the true times, and writes a score for each leaderboard column."""

import json
from pathlib import Path
from statistics import mean

truth = json.loads(Path("/app/input/ref/minutes.json").read_text())
predictions = json.loads(Path("/app/input/res/predictions.json").read_text())

errors = [abs(predicted - true) for predicted, true in zip(predictions, truth, strict=True)]
scores = {"mean_error": mean(errors), "worst_error": max(errors)}

Path("/app/output/scores.json").write_text(json.dumps(scores))
print(scores)
