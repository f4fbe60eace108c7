#!/bin/sh
# Installs or upgrades lsne-edge as a systemd service, on JetPack 6 or 7 or any Debian or Ubuntu:
#
#   sudo deploy/install.sh
#
# The memory and the settings of an earlier install are kept.
set -eu
umask 022
PATH=/usr/sbin:/usr/bin:/sbin:/bin  # the system's own Python: the service cannot see one in a home folder
here=$(cd "$(dirname "$0")" && pwd)
[ "$(id -u)" = 0 ] || { echo "Run it as root: sudo $0" >&2; exit 1; }

packages=
python3 -c 'import ensurepip' 2>/dev/null || packages=python3-venv
if [ -f /etc/nv_tegra_release ] && ! python3 -c 'import cv2' 2>/dev/null; then
    packages="$packages python3-opencv"
fi
if [ "$packages" ]; then
    apt-get update
    # shellcheck disable=SC2086
    apt-get install --yes $packages
fi

# From a copy, since building would leave files that belong to root in the checkout.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
(cd "$here/.." && cp -r pyproject.toml README.md LICENSE deploy lsne_edge models tools "$copy")
"$copy/deploy/jetson-venv.sh" --copy /opt/lsne-edge mqtt
ln -sf /opt/lsne-edge/bin/lsne-edge /usr/local/bin/lsne-edge

id lsne-edge >/dev/null 2>&1 ||
    useradd --system --user-group --home-dir /var/lib/lsne-edge --shell /usr/sbin/nologin lsne-edge
for group in video render; do
    if getent group "$group" >/dev/null; then usermod --append --groups "$group" lsne-edge; fi
done
if [ "${SUDO_USER:-root}" != root ]; then usermod --append --groups lsne-edge "$SUDO_USER"; fi

install -d -o lsne-edge -g lsne-edge -m 2770 /var/lib/lsne-edge
install -d /etc/lsne-edge
[ -e /etc/lsne-edge/settings.toml ] || install -g lsne-edge -m 640 "$here/settings.toml" /etc/lsne-edge/
install -m 644 "$here/lsne-edge.service" /etc/systemd/system/

systemctl enable lsne-edge
if [ -d /run/systemd/system ]; then
    echo "Starting. The first start downloads the model and builds it for this device, which can take minutes."
    systemctl daemon-reload
    systemctl restart lsne-edge
    echo "Teaching page: $(/usr/local/bin/lsne-edge serve --link --memory /var/lib/lsne-edge/memory.npz)"
fi
echo "Members of the group lsne-edge can now run 'lsne-edge capture --label mug'. Log in again to join it."
