"""A remembered Secret never sends an output to the wrong place."""

import base64

import pytest

from codabench_operator.gateway.remote.secrets import Secrets


class Replaced:
    """A Secret that has another URL each time it is read."""

    def __init__(self, **fields):
        self.reads, self._fields = 0, fields

    async def get(self, _resource, _name):
        self.reads += 1
        return {"data": {"predictions": base64.b64encode(f"url-{self.reads}".encode())}, **self._fields}


@pytest.mark.parametrize(
    ("immutable", "uid", "second"), [(True, "uid", "url-1"), (False, "uid", "url-2"), (True, "next", "url-2")]
)
async def test_only_an_immutable_secret_is_remembered_and_only_for_one_submission(
    gateway, immutable, uid, second
):
    secrets, submission = Secrets(Replaced(immutable=immutable)), gateway.context.store.get("run")
    assert await secrets.read(submission, "urls") == {"predictions": "url-1"}
    submission.metadata.uid = uid
    assert await secrets.read(submission, "urls") == {"predictions": second}
