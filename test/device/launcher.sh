# Threads, contexts, graph capture and error codes, on the real driver.
. "$TLC_ROOT/test/device/Inputs/build.bash"
build concurrent sm_80,sm_90
./concurrent
