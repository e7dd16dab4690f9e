name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The upgrade test builds the released commits.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: helm/kind-action@v1
        with:
          install_only: true
          version: v0.31.0
          kubectl_version: v1.34.3
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Raise the inotify limits, which three kind nodes can exhaust
        run: sudo sysctl fs.inotify.max_user_watches=524288 fs.inotify.max_user_instances=512
      - name: Refresh apt's lists, from which the tests unpack Prometheus
        run: sudo apt-get update
      # A Docker engine answers here, so the cluster is kind.
      - run: make test-all

  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ghcr.io # The repository's own token can push only to GitHub's registry.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - name: Check the tag
        run: test "v$(yq .version helm/codabench-operator/Chart.yaml)" = "$GITHUB_REF_NAME"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: make environment
      - name: Publish the image and the chart
        run: .venv/bin/python hack/release.py dist --push "$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}"
      - name: Publish the wheel
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file CHANGELOG.md
