"""The reference for the services' metrics, from their own declarations."""

from collections.abc import Iterator

from prometheus_client.metrics import MetricWrapperBase

from codabench_operator.bridge import metrics as bridge
from codabench_operator.controller import metrics as controller
from codabench_operator.gateway import metrics as gateway
from codabench_operator.service import workqueue
from generators import markdown

SERVICES = {"controller": controller, "gateway": gateway, "bridge": bridge, "all": workqueue}
INTRO = """\
No label holds a Submission's name, a participant or anything that a program wrote. Each service also has the
usual `process_*` metrics. [Monitoring](../run/monitoring.md) says how to scrape them."""


def reference() -> str:
    return markdown.page(
        "Metrics", INTRO, markdown.table(["Metric", "Type", "Labels", "Service", "Meaning"], _rows())
    )


def _rows() -> Iterator[list[str]]:
    for service, module in SERVICES.items():
        for metric in vars(module).values():
            if isinstance(metric, MetricWrapperBase):
                (family,) = metric.describe()
                name = family.name + ("_total" if family.type == "counter" else "")
                labels = ", ".join(f"`{label}`" for label in metric._labelnames)
                yield [f"`{name}`", family.type, labels, service, family.documentation]
