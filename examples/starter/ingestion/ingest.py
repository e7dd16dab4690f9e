"""Trains the participant's model, and saves its predictions for the test distances."""

import importlib
import json
import sys
from pathlib import Path

sys.path.insert(0, "/app/ingested_program")
model = importlib.import_module("model")

train = json.loads(Path("/app/input_data/train.json").read_text())
test = json.loads(Path("/app/input_data/test.json").read_text())

predict = model.fit(train["distances"], train["minutes"])
predictions = [float(predict(distance)) for distance in test["distances"]]

Path("/app/output/predictions.json").write_text(json.dumps(predictions))
print(f"Predicted {len(predictions)} deliveries.")
