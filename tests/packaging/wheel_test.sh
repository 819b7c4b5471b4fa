#!/usr/bin/env bash
# wheel_test.sh PYTHON TOOLS BUILD, in the checkout. TOOLS is a Python prefix with scikit-build-core.
# Installs a wheel, and a git URL, each into a new environment, and runs them with the source gone.
set -euo pipefail
python=$1 tools=$2
git rev-parse --git-dir >/dev/null || exit 77  # Skipped outside a clone.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A repository of the files as they are now, committed or not.
mkdir "$work/source"
git ls-files -z --cached --others --exclude-standard |
  tar --null --ignore-failed-read -T - -c | tar -x -C "$work/source"
# Only the compiler's work is reused; pip, CMake and the linker do all of theirs.
export REUSED_BUILD=$3 CMAKE_CXX_COMPILER_LAUNCHER=$PWD/tests/packaging/reuse_object.sh
export CMAKE_ARGS=-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
unset PYTHONPATH
cd "$work"
git -C source init -q
git -C source add -A
git -C source -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm Test

# Without a network, pip takes the build backend from TOOLS.
backend=$("$tools/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
"$python" -m venv from-wheel
"$python" -m venv from-git
PYTHONPATH=$backend from-wheel/bin/pip wheel -q --no-index --no-build-isolation ./source
from-wheel/bin/pip install -q --no-index fabricast-*.whl
PYTHONPATH=$backend from-git/bin/pip install -q --no-index --no-build-isolation "git+file://$work/source"
rm -rf source

for environment in from-wheel from-git; do
  "$environment/bin/fabricast" compare astera --format json >printed.json 2>/dev/null
  "$environment/bin/python" - <<'END'
import importlib.metadata, json, pathlib, sys
import fabricast

package = pathlib.Path(fabricast.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and "def predict" in (package / "__init__.pyi").read_text()
assert importlib.metadata.version("fabricast") == fabricast.__version__
result = fabricast.compare("astera")
assert result["claims"] and result == json.loads(pathlib.Path("printed.json").read_text())
END
done
