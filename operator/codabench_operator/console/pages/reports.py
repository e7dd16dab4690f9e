"""The audit and the usage of a period: as pages, as CSV, and as one report to print."""

import re
from collections import Counter
from typing import Any

from flask import Blueprint, Response, render_template
from werkzeug.exceptions import BadRequest

from codabench_operator.admin_api.audit import RecordQuery, RecordType, Trust
from codabench_operator.admin_api.history import MAX_PAGE, Period, UsageQuery
from codabench_operator.api.base import now
from codabench_operator.api.policy import Output
from codabench_operator.api.receipt import Outcome
from codabench_operator.console import charts
from codabench_operator.console.context import argument, closed_period, console, ignore
from codabench_operator.console.downloads import csv_download
from codabench_operator.reasons import size_text
from codabench_operator.views import audit, usage

routes = Blueprint("reports", __name__)

DEFAULT_SINCE = "30d"
RECORDS = 100
HOURS = {
    "cpu_hours": "Most CPU hours",
    "memory_gib_hours": "Most GiB hours of memory",
    "gpu_hours": "Most GPU hours",
}


@routes.get("/audit")
def audit_page() -> str:
    period = _period()
    return render_template("audit.html", period=period, **_audit(period, RECORDS))


@routes.get("/audit.csv")
def audit_csv() -> Response:
    site = console().site
    scope = _record_query(_period())
    return csv_download("audit.csv", audit.csv_rows(site.audit_summary(scope), site.audit_records(scope)))


@routes.get("/audit/verification")
def verification() -> str:
    heads = [word for word in re.findall(r"\w+", argument("head").lower()) if audit.is_head(word)]
    if argument("head") and not heads:
        ignore("A head is the 64 digits that a report printed.")
    trust = Trust(heads=heads)
    found = console().site.verify(trust)
    return render_template("verification.html", found=found, findings=audit.findings(found, trust))


@routes.get("/usage")
def usage_page() -> str:
    period = _period()
    return render_template("usage.html", period=period, **_usage(period))


@routes.get("/usage.csv")
def usage_csv() -> Response:
    query = _usage_query(_period())
    return csv_download("usage.csv", usage.rows(console().site.usage(query), query, exact=True))


@routes.get("/report")
def report() -> str:
    period = _period()
    return render_template("report.html", period=period, **_audit(period, MAX_PAGE), **_usage(period))


def _period() -> Period:
    return closed_period(DEFAULT_SINCE, now())


def _record_query(period: Period) -> RecordQuery:
    fields = {"queue": "queue", "kind": "kind", "run_name": "run", "user": "user"}
    return RecordQuery.model_validate(
        dict(period) | {key: argument(it) or None for key, it in fields.items()}
    )


def _audit(period: Period, limit: int) -> dict[str, Any]:
    site = console().site
    query = _record_query(period)
    query.limit = limit
    if after := argument("after"):
        try:
            time, number = after.split("_")
            query.after = float(time), int(number)
        except ValueError:
            raise BadRequest("That is not a place in the list of records.") from None
    summary = site.audit_summary(query)
    counts = Counter[str]()
    sizes = Counter[str]()
    for total in summary.totals:
        if total.outcome is not Outcome.WITHHELD:
            counts[total.kind] += total.count
            sizes[total.kind] += total.bytes
    return {
        "summary": summary,
        "counts": charts.bars(counts, "{:,}".format),
        "sizes": charts.bars(sizes, size_text),
        "page": site.audit_page(query),
        "audit": audit,
        "kinds": [*RecordType, *Output],
    }


def _usage_query(period: Period) -> UsageQuery:
    return UsageQuery(**dict(period), by="participant" if argument("by") == "participant" else "queue")


def _usage(period: Period) -> dict[str, Any]:
    site = console().site
    query = _usage_query(period)
    found, trend = site.usage(query), site.trend(period)
    labelled = {" · ".join(filter(None, (it.queue, it.participant))) or "No queue": it for it in found}
    return {
        "by": query.by,
        "hours": {
            title: charts.bars(
                {label: getattr(it, field) for label, it in labelled.items()}, usage.hours_text
            )
            for field, title in HOURS.items()
        },
        "usage_rows": usage.rows(
            [*found, usage.total(found)] if len(found) > 1 else found, query, exact=False
        ),
        "outcomes": charts.outcomes(trend),
        "waits": charts.waits(trend),
    }
