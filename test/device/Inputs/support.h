/* For device tests of a launcher for samples/matmul.tl, with M dynamic. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "matmul.h"

enum { K = matmul_B_dim0, N = matmul_B_dim1, ONE = 0x3C00 };

#define EXPECT(call, status)                                                          \
  do {                                                                                \
    int got = (int)(call);                                                            \
    if (got == (status)) break;                                                       \
    fprintf(stderr, "line %d: %s gave %d, not %d\n", __LINE__, #call, got, (status)); \
    exit(1);                                                                          \
  } while (0)
#define CHECK(call) EXPECT(call, 0)

static inline void* allocate(size_t halves) {
  CUdeviceptr address;
  CHECK(cuMemAlloc(&address, 2 * halves));
  return (void*)address;
}
