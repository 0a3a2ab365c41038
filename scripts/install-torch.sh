#!/bin/sh
# Installs the build of torch that suits this machine into the given Python's environment.
# On Linux the default wheel brings gigabytes of CUDA libraries, whether or not there is a GPU.
set -eu
python=$1
version=2.13.0
install() { "$python" -m pip install --quiet "$@"; }

if nvidia-smi -L >/dev/null 2>&1; then
    # torch also calls a GPU available that its build has no kernels for, so one is run.
    has_cuda='import torch; x = torch.ones(8, 8, device="cuda"); (x @ x + 1).sum().item()'
    # `===` leaves out the +cpu build, which `==` would accept.
    "$python" -c "$has_cuda" 2>/dev/null || install "torch===$version"
    "$python" -c "$has_cuda" || {
        echo "torch $version cannot use this GPU. Update the driver, or install a build for it" >&2
        echo "(see pytorch.org) with $python -m pip, and run make again." >&2
        exit 1
    }
elif [ "$(uname)" != Linux ]; then
    install "torch==$version"
elif ! install "torch==$version+cpu" 2>/dev/null &&
    ! install --retries 1 --index-url https://download.pytorch.org/whl/cpu "torch==$version+cpu"; then
    echo "No index in reach has a CPU build of torch, so the far larger default is installed." >&2
    install "torch==$version"
fi
