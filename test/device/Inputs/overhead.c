/* Times the launcher against a bare launch of the same kernel, whose arguments are read back from a graph. */
#include <time.h>

#include "support.h"

enum { ROWS = 256, ROUNDS = 201, BATCH = 100 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int compare(const void* a, const void* b) { return (*(double*)a > *(double*)b) - (*(double*)a < *(double*)b); }
static double median(double* values) {
  qsort(values, ROUNDS, sizeof *values, compare);
  return values[ROUNDS / 2];
}

int main(void) {
  CUcontext context;
  CUstream stream;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  void *a = allocate(ROWS * K), *b = allocate(K * N), *c = allocate(ROWS * N);

  CUgraph graph;
  CUgraphNode node;
  size_t nodes = 1;
  CUDA_KERNEL_NODE_PARAMS p;
  CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(matmul(a, b, c, ROWS, stream));
  CHECK(cuStreamEndCapture(stream, &graph));
  CHECK(cuGraphGetNodes(graph, &node, &nodes));
  CHECK(cuGraphKernelNodeGetParams(node, &p));
  CHECK(cuGraphKernelNodeGetAttribute(node, cluster.id, &cluster.value));
  int clustered = cluster.value.clusterDim.x * cluster.value.clusterDim.y * cluster.value.clusterDim.z > 1;
  CUlaunchConfig config = {p.gridDimX, p.gridDimY,       p.gridDimZ, p.blockDimX, 1,
                           1,          p.sharedMemBytes, stream,     &cluster,    1};

  double bare[ROUNDS], extra[ROUNDS];
  for (int round = 0; round < ROUNDS; ++round) {
    CHECK(cuStreamSynchronize(stream));
    double start = now();
    for (int i = 0; i < BATCH; ++i) {
      CHECK(clustered ? cuLaunchKernelEx(&config, p.func, p.kernelParams, NULL)
                      : cuLaunchKernel(p.func, p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, 1, 1, p.sharedMemBytes,
                                       stream, p.kernelParams, NULL));
    }
    bare[round] = (now() - start) / BATCH;
    CHECK(cuStreamSynchronize(stream));
    start = now();
    for (int i = 0; i < BATCH; ++i) CHECK(matmul(a, b, c, ROWS, stream));
    extra[round] = (now() - start) / BATCH - bare[round];
  }
  printf("a bare launch takes %.0f ns, and the launcher %.0f ns more\n", median(bare), median(extra));
  return median(extra) > 500;
}
