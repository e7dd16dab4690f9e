command: python /app/program/ingest.py
