# A launch costs at most 0.5 us more than a bare one, tensor maps included. device-test: alone
. "$TLC_ROOT/test/device/Inputs/build.bash"
build overhead sm_80,sm_90
./overhead
