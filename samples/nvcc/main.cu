// A kernel of the program's own and one from tlc, on one stream of the CUDA run-time library.
#include <cstdio>

#include "axpy.h"

__global__ void fill(float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = i, y[i] = 1;
}

int main() {
  const int n = 100003;
  float *x, *y;
  cudaStream_t stream;
  if (cudaMallocManaged(&x, n * sizeof *x) || cudaMallocManaged(&y, n * sizeof *y) || cudaStreamCreate(&stream))
    return std::fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError())), 1;

  fill<<<(n + 255) / 256, 256, 0, stream>>>(x, y, n);
  if (int status = axpy(x, y, 3, n, stream)) return std::fprintf(stderr, "axpy: %s\n", axpy_error(status)), 1;
  if (cudaError_t error = cudaStreamSynchronize(stream))
    return std::fprintf(stderr, "%s\n", cudaGetErrorString(error)), 1;

  for (int i = 0; i < n; ++i)
    if (y[i] != 3.0f * i + 1) return std::fprintf(stderr, "y[%d] is %g\n", i, y[i]), 1;
  std::puts("axpy is right");
}
