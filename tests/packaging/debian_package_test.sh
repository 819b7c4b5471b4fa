#!/usr/bin/env bash
# debian_package_test.sh CPACK BUILD
# Builds and unpacks the Debian package, and asks its program for the page and for an answer.
set -euo pipefail
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; rm -rf "$work"' EXIT
cd "$work"

"$1" --config "$2/CPackConfig.cmake" -B . >/dev/null
dpkg-deb --field fabricast_*.deb Depends | grep libcpp-httplib
dpkg-deb --extract fabricast_*.deb root

mkfifo printed
root/usr/bin/fabricast serve >printed &
exec 3<printed
read -r address <&3
ask() { curl --noproxy '*' -sS --fail -o answer "$@"; }
ask "$address"
grep -q 'src="main.js"' answer
for file in main.js page.css chart.min.js; do
  ask "$address$file"
done
grep -q 'Chart.js v3' answer
ask "${address}api/show" --data '{"fabric": "hgx-h100"}'
grep -q '"gpus": 8' answer
