# Every cast, operation and atomic on every type gives the simulator's bits: with the GPU's own instructions, and with
# the software that stands in for them on sm_75.
python3 "$TLC_ROOT/test/source/Inputs/scalars.py" "$TLC" new device sm_90 &
python3 "$TLC_ROOT/test/source/Inputs/scalars.py" "$TLC" old device sm_75
wait $!
