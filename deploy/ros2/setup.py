from setuptools import setup

NAME = "lsne_edge_ros"

setup(
    name=NAME,
    version="0.1.0",
    license="Apache-2.0",
    packages=[NAME],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
    ],
    entry_points={"console_scripts": [f"recognizer = {NAME}.node:main"]},
)
