"""What could not be read, by its place in the file."""

from typing import NamedTuple

from pydantic import BaseModel, Field

MAX_LISTED = 100


class BadRow(NamedTuple):
    """Readers yield this in place of a row, and go on."""

    line: int | None
    reason: str


class Problem(BaseModel):
    line: int | None
    reason: str


class FileReport(BaseModel):
    file: str
    bad_rows: int = 0
    problems: list[Problem] = Field(default_factory=list)  # the first MAX_LISTED

    def refuse(self, row: BadRow) -> None:
        self.bad_rows += 1
        if len(self.problems) < MAX_LISTED:
            self.problems.append(Problem(line=row.line, reason=row.reason))

    def describe_problems(self) -> list[str]:
        lines = [f"{self.file}{f':{p.line}' if p.line else ''}: {p.reason}" for p in self.problems]
        unlisted = self.bad_rows - len(self.problems)
        return [*lines, f"{self.file}: and {unlisted:,} more"] if unlisted else lines
