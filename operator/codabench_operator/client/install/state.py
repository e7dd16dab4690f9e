"""What earlier runs of `install`, and of Helm, have left in the namespace."""

import base64
from dataclasses import dataclass, field

from pydantic import Field

from codabench_operator.api.base import Json, Model
from codabench_operator.api.names import INSTALL_SECRET
from codabench_operator.client.install.choices import Leaves
from codabench_operator.client.install.helm import Helm
from codabench_operator.client.kubectl import Kubectl, selector

_RECORD = "record.json"


class Record(Model):
    """What each source of values said last time. It tells a change in a source from an edit by the host."""

    release: Json = Field(default_factory=dict)
    env_file: Json = Field(default_factory=dict)
    cluster: Json = Field(default_factory=dict)
    gpu: str | None = None
    """This is the GPU resource that the `.env` asked for. It is empty for none, and absent without a file."""


@dataclass
class State:
    """The namespace's release, and the contents of the Secret that `install` keeps."""

    release: str = "codabench"
    values: Leaves | None = None  # It is None if there is no release yet.
    secrets: dict[str, str] = field(default_factory=dict)
    record: Record | None = None


def read(kubectl: Kubectl) -> State:
    state = State()
    data = (kubectl.get("secret", INSTALL_SECRET) or {}).get("data", {})
    state.secrets = {key: base64.b64decode(value).decode() for key, value in data.items()}
    record = state.secrets.pop(_RECORD, None)
    for settings in kubectl.items("configmaps", f"--selector={selector('settings')}")[:1]:
        state.release = settings["metadata"]["labels"]["app.kubernetes.io/instance"]
        state.values = Helm(kubectl, state.release).values()
        state.record = Record.model_validate_json(record) if record else None
    return state


def write(kubectl: Kubectl, secrets: dict[str, str], record: Record | None) -> None:
    texts = secrets | ({_RECORD: record.model_dump_json(by_alias=True)} if record else {})
    data = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": INSTALL_SECRET}, "data": data}
    # An apply on the client's side would copy the data into an annotation.
    options = "--server-side", "--force-conflicts", f"--field-manager={INSTALL_SECRET}"
    kubectl.run("apply", *options, "--filename=-", document=secret)
