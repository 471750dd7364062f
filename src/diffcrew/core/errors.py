"""Errors that the command line shows as a message instead of a traceback."""


class DiffcrewError(Exception):
    """A wrong call or bad input. The message names the cause and the cure."""


class PublishError(DiffcrewError):
    """A report could not be posted."""


class ToolError(Exception):
    """A tool call was refused or failed. The message goes back to the model."""
