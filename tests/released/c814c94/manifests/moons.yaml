# A small learning task: tell two noisy half-moons apart. The participant trains a neural network.
# Both programs draw the same points from one seed, so the example needs no dataset. A real ingestion program
# must never hold the test labels: they belong in scoring.referenceData.
apiVersion: codabench.org/v1alpha1
kind: Submission
metadata:
  name: moons
spec:
  image: python:3.11-slim
  submission:
    files:
      model.py: |
        import math
        import random


        class Model:
            """One hidden layer, trained by stochastic gradient descent."""

            def __init__(self, width=8):
                draw = random.Random(0).uniform
                self.hidden = [[draw(-1, 1) for _ in range(3)] for _ in range(width)]
                self.out = [draw(-1, 1) for _ in range(width + 1)]

            def forward(self, point):
                layer = [math.tanh(a * point[0] + b * point[1] + c) for a, b, c in self.hidden] + [1]
                return layer, 1 / (1 + math.exp(-sum(w * h for w, h in zip(self.out, layer))))

            def fit(self, points, labels, epochs=40, rate=0.05):
                for epoch in range(1, epochs + 1):
                    loss = 0
                    for point, label in zip(points, labels):
                        layer, p = self.forward(point)
                        loss -= math.log(p if label else 1 - p)
                        step = rate * (p - label)
                        for unit, weight, h in zip(self.hidden, self.out, layer):
                            for i, x in enumerate((*point, 1)):
                                unit[i] -= step * weight * (1 - h * h) * x
                        self.out = [w - step * h for w, h in zip(self.out, layer)]
                    if epoch % 10 == 0:
                        print(f"epoch {epoch}: loss {loss / len(points):.3f}")

            def predict(self, points):
                return [self.forward(point)[1] for point in points]
  ingestion:
    timeLimitSeconds: 60
    resources:
      limits: {memory: 256Mi}
    program:
      files:
        metadata.yaml: "command: python ingest.py"
        moons.py: &moons |
          import math
          import random

          def draw(count, seed):
              rng = random.Random(seed)
              labels = [rng.randrange(2) for _ in range(count)]
              angles = [rng.uniform(0, math.pi) for _ in labels]
              exact = [(1 - math.cos(t), 0.5 - math.sin(t)) if y else (math.cos(t), math.sin(t))
                       for y, t in zip(labels, angles)]
              return [(rng.gauss(x, 0.2), rng.gauss(y, 0.2)) for x, y in exact], labels
        ingest.py: |
          import json
          import sys

          import moons
          sys.path.append("/app/ingested_program")
          from model import Model

          model = Model()
          model.fit(*moons.draw(400, seed=1))
          with open("/app/output/probabilities.json", "w") as file:
              json.dump(model.predict(moons.draw(500, seed=2)[0]), file)
  scoring:
    program:
      files:
        metadata.yaml: "command: python score.py"
        moons.py: *moons
        score.py: |
          import json
          from statistics import mean

          import moons

          pairs = list(zip(json.load(open("/app/input/res/probabilities.json")), moons.draw(500, seed=2)[1]))
          scores = {
              "accuracy": mean((p > 0.5) == y for p, y in pairs),
              "brier": mean((p - y) ** 2 for p, y in pairs),
          }
          print("Scored", len(pairs), "points")
          with open("/app/output/scores.json", "w") as file:
              json.dump(scores, file)
