"""The stated limits. Input past one is refused before any work is spent on it."""

MAX_PIXELS = 120_000_000
MAX_TEACH_FRAMES = 1_000
MAX_LABEL_CHARS = 200  # ImageNet's longest name, with its synonyms, has 121
MAX_BASE_CLASSES = 5_000
MAX_TAUGHT_CLASSES = 1_000
MAX_UPLOAD_BYTES = 128 * 2**20
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_BASE_PHOTOS = 2_000  # of one class; a larger folder is sampled evenly
MAX_HIDDEN = 4_096
MAX_INNER = 256
RESOLUTIONS = range(112, 631)
