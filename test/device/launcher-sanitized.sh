# The same program under compute-sanitizer.
command -v compute-sanitizer >/dev/null || { echo "there is no compute-sanitizer"; exit 77; }
. "$TLC_ROOT/test/device/Inputs/build.bash"
build concurrent sm_80,sm_90
status=0
compute-sanitizer --error-exitcode 1 ./concurrent >log 2>&1 || status=$?
cat log
if grep -q "Device not supported" log; then exit 77; fi
exit $status
