# What `arm` and `windows` share. Each defines `set_up` and `compile_shim`, and then calls `main`.
# `set_up` fills the present folder, and leaves there a script `python` that starts the emulated interpreter.

set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PLATFORM=$(basename "$0")
PREFIX=${XDG_CACHE_HOME:-$HOME/.cache}/onnx_array.platforms/$PLATFORM
export ORT_DISABLE_TELEMETRY=1
unset PYTHONDONTWRITEBYTECODE # compiling every module at each start would take most of the time

TEST_PACKAGES=(cloudpickle joblib mpmath pandas psutil pygraphviz pytest)
# These reach every C file and every kind of generated code, and start few processes, which is slow here.
DEFAULT_TESTS=(
    _unittests/{cases,compiler,fusion,loops}
    _unittests/codegen/{native,test_processors.py}
    _unittests/runtime/test_{buffers,disk_cache,threads}.py
    _unittests/frontend/test_{host_calls,random,source}.py
    _unittests/tracing/export/test_files.py
)

step() { printf '== %s\n' "$1" >&2; }

need() { command -v "$1" > /dev/null || { echo "$0 needs $1" >&2 && exit 1; }; }

# Print the list that a Python expression takes from pyproject.toml, one item a line.
from_pyproject() {
    python3 -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)$1, sep='\n')" < "$ROOT/pyproject.toml"
}

# unpack_debs FOLDER ARCHITECTURE PACKAGE...: with all that they depend on. The system's packages stay as they are.
unpack_debs() {
    local folder=$1 architecture=$2 state=$PREFIX/apt
    shift 2
    mkdir -p "$folder" "$state"/{lists,archives}/partial
    touch "$state/status"
    cat > "$state/settings" <<END
APT { Architecture "$architecture"; Sandbox::User "$(id -un)"; Install-Recommends "false"; };
Dir { State::Lists "$state/lists"; State::status "$state/status"; Cache "$state"; };
#clear APT::Architectures;
#clear APT::Update;
END
    apt-get -qq -c "$state/settings" update
    apt-get -qq -c "$state/settings" install --download-only "$@"
    for package in "$state"/archives/*.deb; do dpkg -x "$package" "$folder"; done
    rm -r "$state"
}

# install_wheels FOLDER PIP_ARGUMENT...: what the package requires, and what most tests need.
install_wheels() {
    python3 -m pip install -q --root-user-action=ignore --no-warn-conflicts --only-binary :all: --python-version 3.11 \
        --target "$@" -r <(from_pyproject "['project']['dependencies']") "${TEST_PACKAGES[@]}"
}

set_up_once() {
    local recipe
    recipe=$(declare -f set_up && from_pyproject "['project']['dependencies']" && echo "${TEST_PACKAGES[@]}")
    [[ -f $PREFIX/recipe && $(< "$PREFIX/recipe") == "$recipe" ]] && return
    step "Setting up $PREFIX"
    need apt-get
    rm -rf "$PREFIX" && mkdir -p "$PREFIX"
    (cd "$PREFIX" && set_up)
    chmod +x "$PREFIX/python"
    echo "$recipe" > "$PREFIX/recipe"
}

# The shim lies beside the host's, under a name that only the emulated Python looks for.
update_shim() {
    local library=onnx_array/runtime/$1 sources
    [[ -f $library && -z $(find onnx_array/runtime -name '*.[ch]' -newer "$library") ]] && return
    step "Compiling $library"
    mapfile -t sources < <(from_pyproject "['tool']['setuptools']['ext-modules'][0]['sources']")
    compile_shim -shared -O2 -Wall -Werror -o "$library" "${sources[@]}"
}

# main LIBRARY PYTEST_ARGUMENT...
main() {
    cd "$ROOT"
    set_up_once
    update_shim "$1"
    shift
    # pytest takes `testpaths` only if the arguments name no test.
    PYTHONPATH=$ROOT exec "$PREFIX/python" -m pytest \
        -o "testpaths=${DEFAULT_TESTS[*]}" -o "cache_dir=.pytest_cache/$PLATFORM" "$@"
}
