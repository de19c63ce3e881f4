"""The error for a file that cannot be used. This module is light, so that the command line can import it at once."""


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, and bytes of a file name that are not text."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class RinexError(ValueError):
    """A file cannot be read or written. The message is one line: the file, the line if there is one, and the cause."""

    def __init__(self, name: str, cause: str, line: int | None = None) -> None:
        super().__init__(name, cause, line)
        self.name, self.cause, self.line = name, cause, line

    def __str__(self) -> str:
        place = self.name if self.line is None else f"{self.name}, line {self.line}"
        return printable(f"{place}: {self.cause}")
