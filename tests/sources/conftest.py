import cv2
import pytest


@pytest.fixture(scope="session")
def write_clip():
    def write(path, frames):
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, frames[0].shape[1::-1])
        for frame in frames:
            writer.write(frame)
        writer.release()
        return path

    return write
