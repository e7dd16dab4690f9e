# Any Debian-based image with Python 3.11 or later.
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}

# A static shell, which the runner lends to competition images that may have none.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends busybox-static \
    && rm -rf /var/lib/apt/lists/*

# setuptools goes because it hooks into every start of Python.
COPY requirements/runtime.txt /opt/codabench/requirements.txt
RUN python3 -m venv /opt/codabench/venv \
    && /opt/codabench/venv/bin/pip install --no-cache-dir --require-hashes -r /opt/codabench/requirements.txt \
    && /opt/codabench/venv/bin/pip uninstall --yes setuptools \
    && /opt/codabench/venv/bin/python -m compileall -q -x 'test|lib2to3|site-packages' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

# The root file system is read-only in every pod, so bytecode is compiled here or never.
COPY operator/codabench_operator /opt/codabench/src/codabench_operator
RUN /opt/codabench/venv/bin/python -m compileall -q -f /opt/codabench/src \
    && python3 /opt/codabench/src/codabench_operator/runner/lend_python.py /opt/codabench/lent-python

ENV PATH=/opt/codabench/venv/bin:$PATH PYTHONPATH=/opt/codabench/src PYTHONUNBUFFERED=1 PYTHONUTF8=1
# kopf asks for the user's name, and this uid has no entry in /etc/passwd.
ENV USER=codabench
USER 65532:65532
ENTRYPOINT ["python", "-m", "codabench_operator"]
