"""What the user may change, as RBAC and the chart's admission policy decide it together."""

from contextlib import suppress
from dataclasses import dataclass

from codabench_operator.api import names
from codabench_operator.client.kubectl import Kubectl
from codabench_operator.errors import CliError


@dataclass(frozen=True)
class Rights:
    """The actions that a front end should offer."""

    review: bool
    cancel: bool
    pause: bool


def rights_of(kubectl: Kubectl) -> Rights:
    submissions = {"group": names.GROUP, "resource": names.PLURAL}
    questions = {verb: submissions | {"verb": verb} for verb in ("patch", "update", "review", "submit")}
    with suppress(CliError):  # Whoever cannot find the ConfigMap cannot pause either.
        name = kubectl.release_object("configmaps", "control")["metadata"]["name"]
        questions["pause"] = {"resource": "configmaps", "name": name, "verb": "patch"}
    answers = kubectl.allows(list(questions.values()))
    allowed = {question for question, answer in zip(questions, answers, strict=True) if answer}
    is_unrestricted = "update" in allowed or not allowed & {"review", "submit"}
    return Rights(
        review="patch" in allowed and (is_unrestricted or "review" in allowed),
        cancel="patch" in allowed and (is_unrestricted or "submit" in allowed),
        pause="pause" in allowed,
    )
