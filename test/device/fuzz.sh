# Random programs give the reference's result on the GPU.
# tlc itself reports a kernel that hangs, after 20 s. The limit here is for NVIDIA's assembler, which can take over a
# minute on a program whose few threads spill kilobytes.
python3 "$TLC_ROOT/tools/fuzz" "$TLC" --on device -t sm_90,sm_90,sm_90,sm_80,sm_75 --seed "${FUZZ_SEED:-0}" \
  --count "${FUZZ_COUNT:-400}" --seconds "${FUZZ_SECONDS:-45}" --shrink 0 --timeout 130 -o "${OUT:-.}/fuzz-failures"
