"""Notifications to systemd, as in sd_notify(3). Outside a service they do nothing."""

import logging
import os
import socket
import time

logger = logging.getLogger(__name__)


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._watchdog_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
        self._next_ping = 0.0

    @property
    def in_service(self) -> bool:
        return bool(self._address)

    def send(self, assignment: str) -> None:
        if not self.in_service:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(assignment.encode(), socket.MSG_DONTWAIT, self._address)
        except OSError as error:
            logger.warning("Cannot notify systemd: %s", error)

    def alive(self) -> None:
        """Call often while all is well; pings the watchdog three times a period."""
        if self._watchdog_s and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + self._watchdog_s / 3
            self.send("WATCHDOG=1")
