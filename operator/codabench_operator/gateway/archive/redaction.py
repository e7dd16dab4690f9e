"""Removes from a run's record whatever quotes the files that the run has lost."""

from codabench_operator.admin_api.history import Removal
from codabench_operator.api import names
from codabench_operator.api.reports import Remark
from codabench_operator.api.status import Status
from codabench_operator.api.submission import Submission
from codabench_operator.protocol import Stage


def redacted(submission: Submission, removal: Removal) -> Submission:
    if not (removal.logs or removal.receipt):
        return submission
    submission = submission.model_copy(deep=True)
    if removal.receipt:
        submission.status.receipt = []
    if removal.logs:
        _remove_quotes(submission.status)
    if removal.erased:
        submission.metadata.annotations.pop(names.FILE_ANNOTATION, None)
        submission.spec.pinned = submission.status.gateway.entry = None
        if setup := submission.status.result(Stage.SETUP):
            setup.fetched = None
        for source in submission.all_sources().values():
            if source.files:
                source.files = {}
    return submission


def _remove_quotes(status: Status) -> None:
    status.message = status.public_message
    remarks: list[Remark | None] = [*status.notes, *(it.failure for it in status.stages.values())]
    remarks.append(status.gateway.entry.failure if status.gateway.entry else None)
    for report in status.gateway.reports.values():
        if result := report.result:
            remarks += [result.failure, *result.notes, *result.hints]
            result.forgiven = None
            for program in result.programs.values():
                program.last_words = ""
    for remark in filter(None, remarks):
        remark.detail = ""
