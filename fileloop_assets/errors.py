"""Every error that fileloop raises on purpose. Messages are for users and hold no secret."""


class FileloopError(Exception):
    """A broken setting, source, target or state folder. It stops its pipeline."""

    def __init__(self, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable


class SettingsError(FileloopError):
    """The settings, or the words of a command, cannot be followed."""


class SourceError(FileloopError):
    """The source cannot be reached, listed or changed."""


class TargetError(FileloopError):
    """The target cannot be reached or written."""


class StateError(FileloopError):
    """The ledger or the kept files cannot be used."""


class BadFile(FileloopError):
    """One file cannot be loaded. It becomes that file's outcome and stops nothing else."""
