"""What could not be read, by its place in the file."""

from pydantic import BaseModel, Field

from collector.common.json_reader import BadRow

MAX_LISTED = 100


class FileReport(BaseModel):
    file: str
    bad_rows: int = 0
    problems: list[BadRow] = Field(default_factory=list)  # the first MAX_LISTED

    def refuse(self, row: BadRow) -> None:
        """Count a bad row, and list it if there is room."""
        self.bad_rows += 1
        if len(self.problems) < MAX_LISTED:
            self.problems.append(row)

    def describe_problems(self) -> list[str]:
        lines = [f"{self.file}{f':{p.line}' if p.line else ''}: {p.reason}" for p in self.problems]
        unlisted = self.bad_rows - len(self.problems)
        return [*lines, f"{self.file}: and {unlisted:,} more"] if unlisted else lines
