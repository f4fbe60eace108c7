#!/bin/sh
# Installs lsne-edge in a virtual environment, with the ONNX Runtime and OpenCV that this JetPack needs.
# Anywhere else it installs the CPU builds.
#
#   jetson-venv.sh [--copy] FOLDER [EXTRAS]
#
# The install follows edits to the checkout unless --copy is given. From the environment:
#   L4T=36.4       the Jetson Linux release, where /etc/nv_tegra_release is missing (a container build)
#   ORT_WHEEL=...  a file or URL of your own ONNX Runtime wheel
#   DRY_RUN=1      print the commands and run none
set -eu

editable=--editable
if [ "${1-}" = --copy ]; then editable=; shift; fi
venv=${1:?usage: jetson-venv.sh [--copy] FOLDER [EXTRAS]}
project=$(cd "$(dirname "$0")/.." && pwd)${2:+[$2]}

run() { if [ "${DRY_RUN-}" ]; then echo "$@"; else "$@"; fi; }
pip() { run "$venv/bin/python" -m pip "$@"; }

if [ -z "${L4T-}" ] && [ -f /etc/nv_tegra_release ]; then
    L4T=$(sed -n 's/^# R\([0-9]*\) .*REVISION: \([0-9]*\).*/\1.\2/p' /etc/nv_tegra_release)
fi

index=
case ${L4T:-none} in
    none)
        runtime=onnxruntime ;;
    36.[0-3] | 36.[0-3].*)
        [ "${ORT_WHEEL-}" ] || echo "JetPack 6.0 gets the CPU runtime. For the GPU, upgrade or set ORT_WHEEL." >&2
        runtime=onnxruntime ;;
    36.*)
        runtime=onnxruntime-gpu==1.23.0
        index=https://pypi.jetson-ai-lab.io/jp6/cu126 ;;
    3[89].*)
        runtime='onnxruntime-gpu>=1.32' ;;
    *)
        echo "Jetson Linux $L4T is not supported: lsne-edge needs JetPack 6 (36.x) or 7 (38.x, 39.x)." >&2
        exit 1 ;;
esac

# The system's OpenCV has GStreamer, which CSI cameras need. It is built for NumPy 1, as is JetPack 6's runtime.
if [ -z "${L4T-}" ]; then
    run python3 -m venv "$venv"
    set -- opencv-python-headless
else
    run python3 -m venv --system-site-packages "$venv"
    set -- 'numpy<2'
    if ! python3 -c 'import cv2' 2>/dev/null; then
        echo "No system OpenCV: USB cameras and streams will work, CSI cameras will not." >&2
        set -- "$@" 'opencv-python-headless<4.12'
    fi
fi

pip install --upgrade pip
pip uninstall --yes --quiet onnxruntime onnxruntime-gpu  # the two overwrite each other
if [ "$index" ] && [ -z "${ORT_WHEEL-}" ]; then
    pip install --no-deps --index-url "$index" "$runtime"  # everything else comes from PyPI
fi
pip install "$@" "${ORT_WHEEL:-$runtime}" $editable "$project"
