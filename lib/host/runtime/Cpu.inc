#include <sched.h>
#include <unistd.h>

enum { TLC_MOST_THREADS = 1024, TLC_MOST_WAITING_THREADS = 256 };
/* What starting a thread costs, in the units of `block_cost`: about 15 microseconds. */
#define TLC_THREAD_COST 6e5

typedef struct tlc_cpu_grid tlc_cpu_grid;
typedef int tlc_cpu_block(void** args, void* scratch, tlc_cpu_grid* grid, int x, int y, int z);

typedef struct tlc_cpu_kernel {
  tlc_cpu_block* run;
  size_t scratch_bytes;
  double block_cost;
  int blocks_wait, cooperative;
} tlc_cpu_kernel;

/* One launch. Its threads start and end with it, so nothing is left to be wrong after a fork or a dlclose. */
struct tlc_cpu_grid {
  int (*barrier)(tlc_cpu_grid*);
  const tlc_cpu_kernel* kernel;
  void** args;
  const int64_t* extent;
  int64_t blocks, batch, next, arrived;
  int status;
};

TLC_FUNCTION int tlc_cpu_status(tlc_cpu_grid* grid) { return __atomic_load_n(&grid->status, __ATOMIC_RELAXED); }

TLC_FUNCTION void tlc_cpu_fail(tlc_cpu_grid* grid, int status) {
  int none = TLC_SUCCESS;
  __atomic_compare_exchange_n(&grid->status, &none, status, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

TLC_FUNCTION int tlc_cpu_barrier(tlc_cpu_grid* grid) {
  int64_t goal = (__atomic_fetch_add(&grid->arrived, 1, __ATOMIC_ACQ_REL) / grid->blocks + 1) * grid->blocks;
  while (__atomic_load_n(&grid->arrived, __ATOMIC_ACQUIRE) < goal && !tlc_cpu_status(grid)) sched_yield();
  return tlc_cpu_status(grid);
}

/* Takes blocks in rising order until none is left. */
TLC_FUNCTION void* tlc_cpu_work(void* launch) {
  tlc_cpu_grid* grid = (tlc_cpu_grid*)launch;
  const int64_t* extent = grid->extent;
  char* memory = (char*)malloc(grid->kernel->scratch_bytes + 64);
  if (!memory) tlc_cpu_fail(grid, TLC_ERROR_HOST_MEMORY);
  while (!tlc_cpu_status(grid)) {
    int64_t block = __atomic_fetch_add(&grid->next, grid->batch, __ATOMIC_RELAXED);
    int64_t end = tlc_min(block + grid->batch, grid->blocks);
    if (block >= end) break;
    for (; block < end && !tlc_cpu_status(grid); ++block) {
      int64_t row = block / extent[0];
      if (grid->kernel->run(grid->args, memory + (0 - (uintptr_t)memory) % 64, grid, (int)(block % extent[0]),
                            (int)(row % extent[1]), (int)(row / extent[1])))
        tlc_cpu_fail(grid, TLC_ERROR_ASSERTION);
    }
  }
  free(memory);
  return NULL;
}

TLC_FUNCTION int64_t tlc_cpu_cores(void) {
  const char* asked = getenv("TLC_NUM_THREADS");
  if (asked && atoi(asked) > 0) return atoi(asked);
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return tlc_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

/* Threads start one after another, so the time is least with the square root of the work over a thread's cost. */
TLC_FUNCTION int64_t tlc_cpu_threads(const tlc_cpu_kernel* kernel, int64_t blocks) {
  double worth = (double)blocks * kernel->block_cost / TLC_THREAD_COST;
  int64_t threads = 1, most;
  if (kernel->cooperative) return blocks;
  if (kernel->blocks_wait) return tlc_min(blocks, TLC_MOST_WAITING_THREADS);
  most = worth < 4 ? 1 : tlc_min(tlc_min(blocks, TLC_MOST_THREADS), tlc_cpu_cores());
  while (threads < most && (double)((threads + 1) * (threads + 1)) <= worth) ++threads;
  return threads;
}

TLC_FUNCTION int tlc_cpu_check_grid(const tlc_cpu_kernel* kernel, const int64_t* extent) {
  double blocks = tlc_is_empty(extent) ? 0 : (double)extent[0] * (double)extent[1] * (double)extent[2];
  if (blocks > (kernel->cooperative ? TLC_MOST_THREADS : 1e18)) return TLC_ERROR_SIZE;
  return tlc_check_grid(extent, INT32_MAX, INT32_MAX);
}

/* Linux may queue a new thread behind its parent for longer than a launch takes, so helpers keep off the caller's core. */
TLC_FUNCTION void tlc_cpu_place(pthread_attr_t* attributes) {
#if defined(CPU_COUNT) && defined(__GLIBC__)
  cpu_set_t others;
  int own = sched_getcpu();
  if (own < 0 || sched_getaffinity(0, sizeof others, &others) != 0 || CPU_COUNT(&others) < 2) return;
  CPU_CLR(own, &others);
  pthread_attr_setaffinity_np(attributes, sizeof others, &others);
#else
  (void)attributes;
#endif
}

TLC_FUNCTION int tlc_cpu_launch(const tlc_cpu_kernel* kernel, const int64_t* extent, void** args) {
  tlc_cpu_grid grid = {tlc_cpu_barrier, kernel, args, extent, extent[0] * extent[1] * extent[2], 1, 0, 0, TLC_SUCCESS};
  int64_t threads = tlc_cpu_threads(kernel, grid.blocks), started = 0;
  pthread_t helpers[TLC_MOST_THREADS];
  pthread_attr_t attributes;
  if (!kernel->blocks_wait) grid.batch = tlc_max(grid.blocks / (threads * 32), 1);
  if (threads > 1 && pthread_attr_init(&attributes) == 0) {
    if (!kernel->blocks_wait && !kernel->cooperative) tlc_cpu_place(&attributes);
    while (started < threads - 1 && pthread_create(&helpers[started], &attributes, tlc_cpu_work, &grid) == 0) ++started;
    pthread_attr_destroy(&attributes);
  }
  if (started < threads - 1 && kernel->cooperative) tlc_cpu_fail(&grid, TLC_ERROR_HOST_MEMORY);
  tlc_cpu_work(&grid);
  while (started > 0) pthread_join(helpers[--started], NULL);
  return grid.status;
}
