"""The errors that users are meant to read."""


class PerceptionError(Exception):
    """Bad input or set-up. The message is one line that names the thing and the cause."""


class BadFrameError(PerceptionError):
    """One frame cannot be decoded; the next may be fine."""


def first_line(error: BaseException) -> str:
    """A library's complaint, cut down to fit in one of our messages."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
