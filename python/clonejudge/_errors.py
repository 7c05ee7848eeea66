"""What is raised when there is no score. Whatever is wrong with a submission is a verdict instead."""


class Error(Exception):
    """`cause` is a word to act on, such as `stale`. `remedy` says how to mend it, if that is known."""

    def __init__(
        self, message: str, cause: str = "other", remedy: str | None = None
    ) -> None:
        super().__init__(message, cause, remedy)
        self.message = message
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        text = f"{self.message}\nhelp: {self.remedy}" if self.remedy else self.message
        # A message may quote a file's name or a program's output, and it ends up on a terminal.
        return "".join(
            letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1]
            for letter in text
        )


class InputError(Error):
    """The caller gave a bad task, path or option."""


class InfrastructureError(Error):
    """The machine or clonejudge failed. The same call may work later."""
