"""A cluster's objects as `install` reads them."""

from codabench_operator.client.install.choices import key_text
from codabench_operator.client.install.survey import Survey

GPU = "nvidia.com/gpu"


def node(cpu=16, memory=64, *, name="node", gpus=0, resource=GPU, taints=(), arch="amd64", **status):
    return {
        "metadata": {"name": name, "labels": {"kubernetes.io/arch": arch}},
        "spec": {"taints": [{"key": key, "value": value, "effect": "NoSchedule"} for key, value in taints]},
        "status": {
            "allocatable": {"cpu": str(cpu), "memory": f"{memory}Gi", resource: str(gpus)},
            "conditions": [{"type": "Ready", "status": "True"}],
            **status,
        },
    }


def storage_class(name, *, default=False, **fields):
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    metadata = {"name": name, "annotations": annotations}
    return {"metadata": metadata, "volumeBindingMode": "WaitForFirstConsumer"} | fields


def survey(*nodes, **fields):
    classes = [storage_class("local-path", default=True)]
    return Survey(**{"nodes": list(nodes or [node()]), "storage_classes": classes} | fields)


def dotted(values):
    return {key_text(key): value for key, value in values.items()}
