# The task's ingestion program runs in this image, so it needs python3.
FROM python:3.11-slim
COPY deliveries.py /opt/deliveries/
ENV PYTHONPATH=/opt/deliveries
