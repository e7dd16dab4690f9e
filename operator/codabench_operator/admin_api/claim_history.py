"""The record that `data put` and `data rm` keep on a claim, so that no run sees a folder while it changes."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, ValidationError

from codabench_operator.api import names
from codabench_operator.api.base import Model
from codabench_operator.api.sources import Claim

KEPT_CHANGES = 100  # A run that has outlived more changes than this starts again, whichever folders they hit.


class ClaimHistory(Model):
    """The latest changes to a claim's files. It is stored as JSON in an annotation of the claim."""

    revision: int = 0
    """This counts the changes that have begun."""
    changes: list[Claim] = Field(default_factory=list)
    """These are the folders of the latest changes, with the newest last."""
    unfinished: list[Claim] = Field(default_factory=list)
    """A change to each of these folders is under way, or was interrupted."""

    @classmethod
    def read(cls, name: str, annotations: Mapping[str, str]) -> Self:
        """Reads a claim's annotations. A record that cannot be read vouches for none of the claim."""
        try:
            return cls.model_validate_json(annotations.get(names.HISTORY_ANNOTATION, "{}"))
        except ValidationError:
            return cls(revision=1, unfinished=[Claim(name=name)])

    def annotations(self) -> dict[str, str]:
        return {names.HISTORY_ANNOTATION: self.model_dump_json(by_alias=True)}

    def begin(self, folder: Claim) -> None:
        self.revision += 1
        self.changes = [*self.changes, folder][-KEPT_CHANGES:]
        if folder not in self.unfinished:
            self.unfinished.append(folder)

    def unfinished_in(self, folder: Claim) -> Claim | None:
        """Returns an unfinished change that a run with this folder could see."""
        return next(filter(folder.overlaps, self.unfinished), None)

    def changed_since(self, revision: int, folder: Claim) -> bool:
        count = self.revision - revision
        if not 0 <= count <= len(self.changes):
            return True
        return any(map(folder.overlaps, self.changes[len(self.changes) - count :]))
