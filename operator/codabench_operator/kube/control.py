"""A watch on the two ConfigMaps whose changes take effect without a restart."""

import logging
from collections.abc import Callable

from pydantic import ValidationError

from codabench_operator.admin_api.control import Control, erasure_prefix
from codabench_operator.api.base import Json
from codabench_operator.config.settings import Settings
from codabench_operator.kube.cache import Cache
from codabench_operator.kube.client import CONFIG_MAPS

log = logging.getLogger(__name__)

_COMPONENT = "app.kubernetes.io/component"
_SELECTOR = f"app.kubernetes.io/name=codabench-operator,{_COMPONENT} in (settings,control)"


class ControlWatch(Cache[tuple[str, dict[str, str]]]):
    """Keeps `control` current, and copies changed limits into the service's settings."""

    def __init__(self, settings: Settings, changed: Callable[[], None] = lambda: None) -> None:
        super().__init__(CONFIG_MAPS, _SELECTOR)
        self.control = Control()
        self.data: dict[str, str] = {}  # The control ConfigMap's keys are kept as they stand.
        self._settings, self._changed = settings, changed

    def has_erased(self, name: str) -> bool:
        """Whether a Submission of that name has been erased."""
        prefix = erasure_prefix(name)
        return any(key.startswith(prefix) for key in self.data)

    def _convert(self, body: Json) -> tuple[str, dict[str, str]]:
        return body["metadata"]["labels"][_COMPONENT], body.get("data", {})

    def _on_change(self, name: str, old: object, new: object) -> None:
        maps = dict(self.by_name.values())
        self.data = maps.get("control", {})
        self.control = Control.read(self.data)
        if text := maps.get("settings", {}).get("settings.json"):
            try:
                self._settings.adopt_limits(Settings.model_validate_json(text))
            except ValidationError:
                log.warning("The new settings cannot be read, so the limits stay as they are")
        self._changed()
