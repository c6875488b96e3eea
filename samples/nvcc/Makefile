# A .cu that joins a CUDA program like any other source file: `make && ./main`.
TLC ?= tlc
NVCC ?= nvcc
GENCODE = -gencode arch=compute_80,code=[sm_80,compute_80] -gencode arch=compute_90a,code=sm_90a

main: main.cu axpy.cu axpy.h
	$(NVCC) $(GENCODE) -I. main.cu axpy.cu -o $@

%.cu %.h: ../%.tl
	$(TLC) $< -D N=dynamic -t sm_80,sm_90 -o $*.cu -MD

clean:
	rm -f main axpy.cu axpy.h axpy.d

.PHONY: clean
-include axpy.d
