#!/usr/bin/env bash
# A compiler launcher that takes each object from the build in $REUSED_BUILD, where that has it.
set -euo pipefail
previous=
for word in "$@"; do
  [ "$previous" != -o ] || object=$word
  [ "$previous" != -MF ] || dependencies=$word
  previous=$word
done
[ -f "$REUSED_BUILD/$object" ] || exec "$@"
cp "$REUSED_BUILD/$object" "$object"
echo "$object:" >"$dependencies"
