"""The exception that trajsim raises for a problem its user can fix."""


class TrajsimError(ValueError):
    """Bad input or a bad request. The message is one sentence that names the cause and the fix.

    A message names an option by its keyword in backticks, as in `radius_m` or `unit='trip'`.
    The command line shows the flag in its place.
    """


class UnusedOption(TrajsimError):
    """An option was set that nothing acts on. The `message` says why, and `name` is the option's keyword."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name
