#!/usr/bin/env bash
# Builds the tests' second DoQ client into build/quic-go, if this machine has a Go that can.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

# From 1.21 on, Go fetches the release that go.mod asks for. Older ones do not know this setting.
if [[ -z $(go env GOTOOLCHAIN 2>/dev/null) ]]; then
    say "notice: the tests with quic-go need Go 1.21 or later, and will be skipped"
    exit 0
fi
say "Building the DoQ client on quic-go"
mkdir -p "$BUILD/quic-go"
cd "$ROOT/tests/quic-go"
CGO_ENABLED=0 logged "$BUILD/quic-go/go.log" go build -buildvcs=false -o "$BUILD/quic-go/client"
touch "$BUILD/quic-go/client"
