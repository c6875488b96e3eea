/* Eight threads launch at once, on their own streams, in two contexts; each then captures and replays a graph. */
#include <pthread.h>
#include <string.h>

#include "support.h"

enum { THREADS = 8, MOST_ROWS = 200 + THREADS };
static CUcontext contexts[2];
static pthread_barrier_t start;

/* A is the identity, shifted, so row i of C is row (i + shift) % K of B. */
static void set_shift(void* a, int rows, int shift, CUstream stream) {
  uint16_t* host = calloc((size_t)rows * K, 2);
  for (int i = 0; i < rows; ++i) host[i * K + (i + shift) % K] = ONE;
  CHECK(cuMemcpyHtoDAsync((CUdeviceptr)a, host, (size_t)rows * K * 2, stream));
  CHECK(cuStreamSynchronize(stream));
  free(host);
}

static void check_product(const void* c, const uint16_t* b, int rows, int shift, CUstream stream) {
  uint16_t* host = malloc((size_t)rows * N * 2);
  CHECK(cuMemcpyDtoHAsync(host, (CUdeviceptr)c, (size_t)rows * N * 2, stream));
  CHECK(cuStreamSynchronize(stream));
  for (int i = 0; i < rows; ++i) CHECK(memcmp(host + i * N, b + (i + shift) % K * N, N * 2) != 0);
  free(host);
}

static void use(int id, int threaded, int captures_first) {
  int rows = 200 + id;
  uint16_t* host_b = malloc(K * N * 2);
  for (int i = 0; i < K * N; ++i) host_b[i] = (uint16_t)(ONE + (i * 7 + i / N + id) % 2048);
  void *a = allocate(MOST_ROWS * K), *b = allocate(K * N), *c = allocate(MOST_ROWS * N);
  CUstream stream;
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(cuMemcpyHtoDAsync((CUdeviceptr)b, host_b, K * N * 2, stream));
  set_shift(a, rows, id, stream);
  if (threaded) pthread_barrier_wait(&start);
  for (int turn = 0; turn < 5 && !captures_first; ++turn) CHECK(matmul(a, b, c, rows, stream));
  if (!captures_first) check_product(c, host_b, rows, id, stream);

  CUgraph graph;
  CUgraphExec replay;
  CHECK(cuStreamBeginCapture(stream, threaded ? CU_STREAM_CAPTURE_MODE_THREAD_LOCAL : CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(matmul(a, b, c, rows, stream));
  CHECK(matmul(a, b, c, rows, stream));
  CHECK(cuStreamEndCapture(stream, &graph));
  CHECK(cuGraphInstantiate(&replay, graph, 0));
  for (int shift = 20; shift < 23; ++shift) {
    set_shift(a, rows, shift, stream);
    CHECK(cuGraphLaunch(replay, stream));
    check_product(c, host_b, rows, shift, stream);
  }
  free(host_b);
}

static void* work(void* id) {
  CHECK(cuCtxSetCurrent(contexts[(size_t)id % 2]));
  use((int)(size_t)id, 1, 0);
  return NULL;
}

static CUcontext new_context(void) {
  CUcontext context;
#if CUDA_VERSION >= 13000
  CHECK(cuCtxCreate(&context, NULL, 0, 0));
#else
  CHECK(cuCtxCreate(&context, 0, 0));
#endif
  return context;
}

int main(void) {
  pthread_t threads[THREADS];
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&contexts[0], 0));
  contexts[1] = new_context();
  pthread_barrier_init(&start, NULL, THREADS);
  for (size_t id = 0; id < THREADS; ++id) pthread_create(&threads[id], NULL, work, (void*)id);
  for (size_t id = 0; id < THREADS; ++id) pthread_join(threads[id], NULL);

  /* A new context, perhaps at the old one's address, whose first launch is under capture. */
  CHECK(cuCtxDestroy(contexts[1]));
  new_context();
  use(0, 0, 1);

  char* memory = allocate(MOST_ROWS * N + K * N);
  EXPECT(matmul(NULL, memory, memory, 1, NULL), TLC_ERROR_NULL_POINTER);
  EXPECT(matmul(memory + 2, memory, memory, 1, NULL), TLC_ERROR_MISALIGNED);
  EXPECT(matmul(memory, memory, memory, INT64_C(1) << 50, NULL), TLC_ERROR_SIZE);
  CHECK(matmul(NULL, memory, NULL, 0, NULL));
  CHECK(cuCtxSynchronize());
  puts("threads, contexts and graphs are right");
  return 0;
}
