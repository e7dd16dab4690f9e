"""The chart values of the release, as its services have them."""

from codabench_operator.client.kubectl import Kubectl
from codabench_operator.config.settings import Settings
from codabench_operator.errors import CliError


def release_settings(kubectl: Kubectl, queue: str = "") -> Settings:
    """Returns the release's settings from their ConfigMap, which works while its services are down."""
    text = kubectl.release_object("configmaps", "settings")["data"]["settings.json"]
    return with_queue(Settings.model_validate_json(text), queue)


def with_queue(settings: Settings, queue: str) -> Settings:
    """Returns the settings, once it has checked that they have the queue, if one is named."""
    if queue and queue not in settings.queues:
        raise CliError(f"this release has no queue {queue}. It has: {', '.join(settings.queues) or 'none'}")
    return settings
