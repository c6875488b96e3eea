# Shared by tools/check and tools/quickstart, which source it from the top of the checkout.

step() { printf '\n== [%ds] %s\n' "$SECONDS" "$*"; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

update_package_lists() {
  [ -n "${lists_are_fresh:-}" ] && return
  echo "Updating apt's package lists."
  as_root apt-get update -qq
  lists_are_fresh=1
}

# Installs those of the packages that are missing, and says so first.
install_packages() {
  local package missing=()
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  [ ${#missing[@]} = 0 ] && return
  echo "Installing with apt: ${missing[*]}"
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Sets $llvm to the newest supported release that the distribution offers, unless $TLC_LLVM names one.
choose_llvm() {
  llvm=${TLC_LLVM:-22}
  if [ -n "${TLC_LLVM:-}" ] || is_installed "llvm-$llvm-dev"; then return; fi
  update_package_lists
  for llvm in 22 21 20 19 18; do
    [[ $(apt-cache policy "llvm-$llvm-dev") =~ Candidate:\ [0-9] ]] && return
  done
  echo "This distribution has no LLVM from 18 to 22. Add the repository at apt.llvm.org, and run this again." >&2
  exit 1
}

install_build_tools() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This script is for Debian and Ubuntu. docs/build-systems.md lists what to install elsewhere." >&2
    exit 1
  fi
  choose_llvm
  install_packages build-essential cmake ninja-build "llvm-$llvm-dev" "clang-$llvm" "lld-$llvm" libcli11-dev \
    libfmt-dev libspdlog-dev libyaml-cpp-dev libzstd-dev zlib1g-dev
  export PATH="/usr/lib/llvm-$llvm/bin:$PATH"
}

# Configures and builds build/, with more arguments for CMake.
build() {
  cmake -S . -B build -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER="/usr/bin/clang-$llvm" \
    -DCMAKE_CXX_COMPILER="/usr/bin/clang++-$llvm" -DLLVM_DIR="/usr/lib/llvm-$llvm/lib/cmake/llvm" \
    -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -DTLC_PRECOMPILE_HEADERS=ON "$@"
  cmake --build build -j "$(nproc)"
}
