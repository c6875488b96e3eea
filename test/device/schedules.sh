# Kernels that are divided as their source declares give the reference's result on the GPU.
"$TLC" "$TLC_ROOT/test/hardware/schedule.tl" -e chained --verify --on device
"$TLC" "$TLC_ROOT/test/hardware/schedule.tl" -e chained --verify --on device --choose tma=0
python3 "$TLC_ROOT/tools/fuzz" "$TLC" --on device -t sm_90 --declared 1 --count "${FUZZ_COUNT:-400}" \
  --seconds "${FUZZ_SECONDS:-30}" --shrink 0 --timeout 40 -o "${OUT:-.}/schedule-failures"
