"""A watch on the controller's line, which tells the bridge each waiting run's place."""

from collections.abc import Callable

from codabench_operator.admin_api.activity import LINE_KEY, MAX_PLACE
from codabench_operator.api.base import Json
from codabench_operator.kube.cache import Cache
from codabench_operator.kube.client import CONFIG_MAPS

_SELECTOR = "app.kubernetes.io/name=codabench-operator,app.kubernetes.io/component=line"


class LineWatch(Cache[dict[str, int]]):
    """Keeps the places current, and calls `joined` for each run that is new in the line."""

    def __init__(self, joined: Callable[[str], None]) -> None:
        super().__init__(CONFIG_MAPS, _SELECTOR)
        self._joined = joined
        self._places: dict[str, int] = {}

    def place(self, name: str) -> int | None:
        """Returns None until the line has it. A run beyond the part that is published gets the next place."""
        return self._places.get(name) or (MAX_PLACE + 1 if len(self._places) >= MAX_PLACE else None)

    def _convert(self, body: Json) -> dict[str, int]:
        names = body.get("data", {}).get(LINE_KEY, "").split()
        return {name: place for place, name in enumerate(names, 1)}

    def _on_change(self, name: str, old: object, new: object) -> None:
        earlier, self._places = self._places, self.by_name.get(name, {})
        for joined in self._places.keys() - earlier.keys():
            self._joined(joined)
