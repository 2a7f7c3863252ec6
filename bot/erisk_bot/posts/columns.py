"""Where a file of posts keeps what."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

Names = Annotated[list[str], BeforeValidator(lambda n: [n] if isinstance(n, str) else n)]


class Columns(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    text: str = "text"
    image: str = "image"  # read only for a classifier of pictures
    label: Names = []  # one column of labels, or a column of 0 and 1 for each label
    id: Names = []  # rows that agree in these and in the text are votes on one post
    ignore: Names = []  # labels that are no vote

    def but(self, named: dict[str, Any]) -> Columns:
        return Columns(**dict(self) | {name: value for name, value in named.items() if value})
