"""Every failure that a user can cause or cure. The message names the cause and the next step."""


class LsneError(Exception):
    """Base of all errors that lsne-edge raises on purpose."""


class InputError(LsneError):
    """A label, image, folder or setting cannot be used."""


class LimitError(InputError):
    """Input is past a stated limit."""


class UnknownLabelError(InputError):
    """No class has this label."""


class ClashError(InputError):
    """A label is taken, or a change does not fit what the memory holds."""


class SourceError(LsneError):
    """A camera, stream or clip gives no usable frames."""


class ModelError(LsneError):
    """The extractor cannot be fetched, prepared or run."""


class MemoryFileError(LsneError):
    """A memory file or class pack cannot be read or written. The file is left as it was."""
