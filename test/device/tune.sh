# The tuner drops what does not fit, and its winners build. --verify and --bench use the device too.
matmul=("$TLC_ROOT/samples/matmul.tl" -D M=1024 -D N=1024 -D K=512)
"$TLC" "${matmul[@]}" --tune --space block_M=128,4096 --space block_N=64,128 -o winners.yaml 2>log || { cat log; exit 1; }
grep -q 'dropped.*block_M=4096' log
grep ' us ' log
"$TLC" --config winners.yaml -o libwinners.so
"$TLC" "${matmul[@]}" --verify --bench --on device
