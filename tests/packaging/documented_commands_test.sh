#!/usr/bin/env bash
# documented_commands_test.sh PROGRAM SOURCE
# Runs the commands in the `sh` blocks of README.md and docs/, and the examples of every --help.
# Each page starts in an empty folder with a copy of examples/.
set -euo pipefail
program=$1 source=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$(dirname "$program"):$PATH
ran=0 failed=0

commands_of_page() {
  awk '/^ *```/ { inside = ($1 == "```sh"); next }
       inside { sub(/^ +/, ""); line = line $0; if (sub(/\\$/, "", line)) next; print line; line = "" }' "$1" |
    grep -E '^(fabricast|\./run|cp) ' | grep -vE '^\./run test( |$)' || true
}

examples_of_command() {
  fabricast "$1" --help | sed -n '/^Examples:/,$ s/^ *\(fabricast .*\)/\1/p'
}

# A --help example may name a file of the user's own, such as a benchmark log.
lacks_users_file() {
  local word
  for word in $1; do
    if [[ ! -e $word && $word != -* && $word != examples/* ]] && grep -qF -- "error: $word: " "$work/error"; then
      return 0
    fi
  done
  return 1
}

# run_page NAME EXCUSE, with the commands on standard input.
run_page() {
  local command
  cd "$(mktemp -d -p "$work")"
  cp -r "$source/examples" .
  ln -s "$program" run
  while IFS= read -r command; do
    if bash -o pipefail -c "$command" </dev/null >/dev/null 2>"$work/error"; then
      ran=$((ran + 1))
    elif "$2" "$command"; then
      echo "skipped in $1: $command"
    else
      failed=$((failed + 1))
      echo "FAILED in $1: $command"
      cat "$work/error"
    fi
  done
}

for page in "$source/README.md" "$source"/docs/*.md; do
  run_page "${page#"$source"/}" false < <(commands_of_page "$page")
done
for file in "$source"/api/commands/*.cpp; do
  name=$(basename "$file" .cpp)
  examples=$(examples_of_command "$name")
  run_page "$name --help" lacks_users_file <<<"${examples:-echo no examples >&2; false}"
done
echo "$ran commands ran, $failed failed"
[[ $ran -gt 0 && $failed -eq 0 ]]
