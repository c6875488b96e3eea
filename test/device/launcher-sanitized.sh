# The same program under compute-sanitizer.
command -v compute-sanitizer >/dev/null || { echo "there is no compute-sanitizer"; exit 77; }
. "$TLC_ROOT/test/device/Inputs/build.bash"
build concurrent sm_80,sm_90
compute-sanitizer --error-exitcode 1 ./concurrent
