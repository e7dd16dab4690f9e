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
      contents: read
      packages: write
    env:
      # Repository variables: the registry's host, and the path under it, in lower case.
      REGISTRY: ${{ vars.REGISTRY }}
      REGISTRY_PATH: ${{ vars.REGISTRY_PATH }}
    steps:
      - uses: actions/checkout@v5
      - uses: azure/setup-helm@v4
      - name: Check the tag and the variables
        run: |
          test "v$(yq .version helm/codabench-operator/Chart.yaml)" = "$GITHUB_REF_NAME"
          : "${REGISTRY:?set the repository variable}" "${REGISTRY_PATH:?set the repository variable}"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - name: Publish the image and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          export IMAGE=$REGISTRY/$REGISTRY_PATH/codabench-operator
          docker buildx build --platform linux/amd64,linux/arm64 --push --tag "$IMAGE:$version" .
          yq --inplace '.image.repository = strenv(IMAGE)' helm/codabench-operator/values.yaml
          helm package helm/codabench-operator
          helm push "codabench-operator-$version.tgz" "oci://$REGISTRY/$REGISTRY_PATH/charts"
