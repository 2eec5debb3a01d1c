#!/usr/bin/env bash
# Installs the bench and the tests' Python packages into build/venv.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

say "Installing the Python packages into build/venv"
"${PYTHON:-python3}" -m venv "$BUILD/venv"
cd "$ROOT"
logged "$BUILD/pip.log" "$BUILD/venv/bin/pip" install -e '.[dev]'
