"""Where the memory and the cache live."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

SERVICE_FOLDER = Path("/var/lib/lsne-edge")


def memory_path(chosen: str | os.PathLike[str] | None = None) -> Path:
    """The chosen file, else `LSNE_MEMORY`, else the installed service's, else the user's own."""
    chosen = chosen or os.environ.get("LSNE_MEMORY")
    if chosen:
        return Path(chosen).expanduser().resolve()
    return (SERVICE_FOLDER if SERVICE_FOLDER.is_dir() else user_data_path("lsne-edge")) / "memory.npz"


def cache_folder() -> Path:
    """`LSNE_CACHE`, else the user's cache folder."""
    return Path(os.environ.get("LSNE_CACHE") or user_cache_path("lsne-edge")).expanduser()
