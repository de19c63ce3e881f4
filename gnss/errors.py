"""The error for a file that cannot be used. This module is light, so that the command line can import it at once."""


def printable(text: str) -> str:
    """Replace whatever a terminal would act on, or could not show, by a question mark."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


class RinexError(ValueError):
    """A file cannot be read or written. The message is one line: the file, the line if there is one, and the cause."""

    def __init__(self, name: str, cause: str, line: int | None = None) -> None:
        super().__init__(name, cause, line)
        self.name, self.cause, self.line = name, cause, line

    def __str__(self) -> str:
        place = self.name if self.line is None else f"{self.name}, line {self.line}"
        return printable(f"{place}: {self.cause}")
