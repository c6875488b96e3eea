# Each kind of output gives the right product, and the wrong architecture is refused.
samples=$TLC_ROOT/samples
compile() { "$TLC" "$samples/matmul.tl" -D M=520 -D N=768 -D K=320 -D stages=2 "$@"; }
host() { cc -O2 -I. "$samples/host.c" "$@" -o host; }

compile -o matmul.cubin
host
./host
compile -t sm_80,sm_90,sm_100 -o matmul.fatbin
host
./host matmul.fatbin
compile --assembler nvcc -o matmul.so
host -DTLC_LINKED ./matmul.so
LD_LIBRARY_PATH=.:${LD_LIBRARY_PATH:-} ./host

# Later GPUs compile the PTX of a portable target.
compile -t sm_80 -o matmul.c
host -DTLC_LINKED matmul.c
./host

compile -t sm_80,sm_90 -o matmul.cu
nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a -DTLC_LINKED -I. "$samples/host.c" matmul.cu -o host
./host

compile -t sm_121 -D block_N=128 -o matmul.o
host -DTLC_LINKED matmul.o
if ./host 2>errors; then exit 1; fi
grep "not built for this device" errors
