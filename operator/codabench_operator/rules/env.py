"""The variables that the site and the Submission give a program, and the Secrets that these may read."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from codabench_operator.api.env import EnvVar
from codabench_operator.api.names import INSTALL_SECRET
from codabench_operator.api.submission import Submission
from codabench_operator.config.settings import Settings
from codabench_operator.protocol import Role, Stage

# The runs' tokens and signed URLs, the broker URLs, the bridge's token, and the copies of the values.
_OPERATORS_SECRETS = (
    "*-tokens-*",
    "*-urls",
    "*-bridge",
    "*-bridge-token",
    "sh.helm.release.*",
    INSTALL_SECRET,
)


def variables(submission: Submission, stage: Stage, role: Role, settings: Settings) -> list[EnvVar]:
    layers = [settings.role_defaults(role).env, submission.role_spec(role).env]
    if stage is Stage.REHEARSAL and submission.spec.rehearsal:
        layers += [settings.defaults.rehearsal.env, submission.spec.rehearsal.env]
    return list({variable.name: variable for layer in layers for variable in layer or ()}.values())


def violation(submission: Submission, settings: Settings) -> str | None:
    """Returns why the Submission may not have a variable that comes from a Secret, if it may not."""
    for stage, role, variable in _from_secrets(submission, settings):
        assert variable.value_from
        what, name = f"The variable {variable.name}", variable.value_from.secret_key_ref.name
        if role != "scoring":
            return f"{what} of the {stage} stage comes from a Secret, which only the scorer's may."
        if len(submission.roles(stage)) > 1:
            return (
                f"{what} of the scorer comes from a Secret, but participants' code runs beside the scorer. "
                "Have the gateway add the key instead, through the queue's `services`."
            )
        of_site = [*settings.defaults.scoring.env, *(settings.queue(submission.queue).scoring.env or ())]
        if variable in of_site:
            continue
        if any(fnmatchcase(name, it) for it in (*_OPERATORS_SECRETS, *_sites_credentials(settings))):
            return f"{what} reads the Secret {name}, which holds the operator's own credentials."
        if settings.allow.secrets and not any(fnmatchcase(name, it) for it in settings.allow.secrets):
            return f"{what} reads the Secret {name}, which is not in the site's allow.secrets."
    return None


def _from_secrets(submission: Submission, settings: Settings) -> Iterator[tuple[Stage, Role, EnvVar]]:
    programs: list[tuple[Stage, Role]] = [
        (Stage.INGESTION, "ingestion"),
        (Stage.REHEARSAL, "ingestion"),
        (Stage.SETUP, "packages"),
        (Stage.SCORING, "scoring"),
    ]
    for stage, role in programs:
        for variable in variables(submission, stage, role, settings):
            if variable.value_from:
                yield stage, role, variable


def _sites_credentials(settings: Settings) -> list[str]:
    """Returns the names of the Secrets that the values give to the operator itself."""
    queues = settings.queues.values()
    setups = [settings.defaults.setup, *(queue.setup for queue in queues)]
    keys = [server.key_from for setup in setups for server in (setup.index, setup.hub) if server]
    keys += [service.key_from for queue in queues for service in queue.services.values()]
    keys += [queue.broker_url_from for queue in queues]
    logins = [it.name for it in settings.image_pull_secrets]
    return [*(key.secret_key_ref.name for key in keys if key), *logins, settings.proxy.secret_name]
