# build PROGRAM TARGETS: builds Inputs/PROGRAM.c with a small matmul.
build() {
  local toolkit
  toolkit=$(dirname "$(command -v nvcc)")/..
  "$TLC" "$TLC_ROOT/samples/matmul.tl" -D M=dynamic -D N=256 -D K=256 -D block_N=128 -D stages=2 -t "$2" -o matmul.a
  cc -O2 -I. -I"$toolkit/include" "$TLC_ROOT/test/device/Inputs/$1.c" matmul.a -L"$toolkit/lib64/stubs" -lcuda -pthread -o "$1"
}
