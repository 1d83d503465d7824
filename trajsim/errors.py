"""The one exception that trajsim raises for a problem its user can fix."""


class TrajsimError(ValueError):
    """Bad input or a bad request. The message is one sentence that names the cause and the fix."""
