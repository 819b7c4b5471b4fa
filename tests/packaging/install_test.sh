#!/usr/bin/env bash
# install_test.sh CMAKE SOURCE BUILD [CMAKE FLAGS...]
# Installs the build, moves the installation, and uses it as a program and as a library.
set -euo pipefail
cmake=$1 source=$2 build=$3
shift 3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$cmake" --install "$build" --prefix first >/dev/null
mv first prefix
prefix/bin/fabricast compare astera >astera.txt
grep -q llama astera.txt

"$cmake" -S prefix/share/doc/fabricast/examples/library -B found -DCMAKE_PREFIX_PATH="$work/prefix" "$@"
"$cmake" --build found
found/compare_two_fabrics | tee library.txt
# The library and the program give the same figure.
printed=$(prefix/bin/fabricast predict --fabric single-hop-320 --model llama-3.1-70b \
  --input 1000 --output 200 --concurrency 64 --format json |
  awk '$1 == "\"output_tok_s\":" { printf "%g", $2 }')
grep -q "^single-hop-320: .* $printed tok/s" library.txt
# Its exceptions can be caught by type.
found/compare_two_fabrics no-such-model 2>error.txt || true
grep -q '^bad input: .*no-such-model' error.txt

# A program written against the first release still builds and runs.
"$cmake" -S "$source/tests/compatibility/0.1/caller" -B caller -DCMAKE_PREFIX_PATH="$work/prefix" "$@"
"$cmake" --build caller
caller/caller

# As a subproject it is only configured, since building it would compile everything again.
"$cmake" -S "$source/examples/library" -B fetched -DFABRICAST_SOURCE="$source" \
  -DFETCHCONTENT_SOURCE_DIR_FABRICAST="$source" "$@"
