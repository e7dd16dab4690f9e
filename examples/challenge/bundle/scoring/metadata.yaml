command: python /app/program/score.py
