"""Names for the kinds of array that cross module borders."""

from typing import Any

from numpy.typing import NDArray

Image = NDArray[Any]  # uint8, height × width × 3, BGR
Floats = NDArray[Any]  # float32
Ints = NDArray[Any]
Mask = NDArray[Any]  # bool
