"""The folders of a site dataset: private data that a task asks for by name."""

from typing import Annotated, Literal

from pydantic import Field

from codabench_operator.api.base import Model
from codabench_operator.api.sources import Claim
from codabench_operator.protocol import DATASET_NAME

DatasetName = Annotated[str, Field(max_length=63, pattern=f"^{DATASET_NAME}$")]
DataPart = Literal["inputData", "referenceData"]
PART_TITLES: dict[DataPart, str] = {"inputData": "input data", "referenceData": "reference data"}


class DatasetFolders(Model):
    """The folders of a site dataset."""

    input: Claim | None = None
    """This folder is mounted at `/app/input_data`. Without it, the task's own input data is."""
    reference: Claim | None = None
    """This folder is mounted at `/app/input/ref`, for the scorer alone. Without it, the task's own reference
    data is."""

    def parts(self) -> dict[DataPart, Claim]:
        """Returns the folders that it has, by the sources that they replace."""
        parts: dict[DataPart, Claim | None] = {"inputData": self.input, "referenceData": self.reference}
        return {part: folder for part, folder in parts.items() if folder}

    def has_same_folders(self, other: "DatasetFolders") -> bool:
        own, others = ({part: it.text for part, it in each.parts().items()} for each in (self, other))
        return own == others


class UsedDataset(DatasetFolders):
    """The site dataset of one run, with the folders that its name meant when the run took it."""

    name: str
    """This is the dataset's name in the chart's values."""
