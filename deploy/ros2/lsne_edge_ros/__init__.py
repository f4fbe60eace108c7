"""Runs on the Python that ROS uses, so it imports nothing from lsne_edge."""
