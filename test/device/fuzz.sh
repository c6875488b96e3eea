# Random programs give the reference's result on the GPU.
python3 "$TLC_ROOT/tools/fuzz" "$TLC" --on device -t sm_90,sm_90,sm_90,sm_80,sm_75 --seed "${FUZZ_SEED:-0}" \
  --count "${FUZZ_COUNT:-400}" --seconds "${FUZZ_SECONDS:-45}" --shrink 0 --timeout 40 -o "${OUT:-.}/fuzz-failures"
