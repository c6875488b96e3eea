# Every type under copy, guarded copy, fill and cast, at every vector width.
python3 "$TLC_ROOT/test/dtypes/Inputs/matrix.py" "$TLC" sm_90 --on device
