# Every acceptance case against NumPy: natively, and as sm_80 code through PTX.
for target in sm_90 sm_80; do
  python3 "$TLC_ROOT/test/acceptance/run.py" --tlc "$TLC" --on device -t $target --timeout 60
done
