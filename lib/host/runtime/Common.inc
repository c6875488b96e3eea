#ifndef TLC_RUNTIME_1
#define TLC_RUNTIME_1
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TLC_FUNCTION static __attribute__((unused))
#define TLC_TRY(call)                  \
  do {                                 \
    int tlc_failure = (call);          \
    if (tlc_failure) return tlc_failure; \
  } while (0)

enum { TLC_PERSISTENT = 1, TLC_COOPERATIVE = 2, TLC_EARLY_START = 4 };

typedef struct tlc_kernel {
  const char* symbol;
  unsigned threads, shared_bytes, cluster[3], flags;
  const void* address; /* Of a kernel that is compiled with its launcher. */
} tlc_kernel;

/* One variant for one architecture. */
typedef struct tlc_image {
  int generation;
  int portable; /* Later GPUs can run it. */
  const void* code;
  const void* ptx;
  int kernel_count;
  const tlc_kernel* kernels;
} tlc_image;

typedef struct tlc_entry {
  void* function;
  int64_t resident_blocks;
} tlc_entry;

/* A variant as loaded in one context. A list of these only grows, so launches read it with no lock. */
typedef struct tlc_module {
  struct tlc_module* next;
  unsigned long long context;
  int image; /* -1 if none suits. */
  const tlc_kernel* kernels;
  tlc_entry* entries;
} tlc_module;

TLC_FUNCTION int64_t tlc_min(int64_t a, int64_t b) { return a < b ? a : b; }
TLC_FUNCTION int64_t tlc_max(int64_t a, int64_t b) { return a > b ? a : b; }
TLC_FUNCTION int64_t tlc_truncdiv(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b; }
TLC_FUNCTION int64_t tlc_truncmod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
TLC_FUNCTION int64_t tlc_floordiv(int64_t a, int64_t b) {
  return tlc_truncdiv(a, b) - (tlc_truncmod(a, b) != 0 && (a < 0) != (b < 0));
}
TLC_FUNCTION int64_t tlc_floormod(int64_t a, int64_t b) {
  int64_t rest = tlc_truncmod(a, b);
  return rest != 0 && (a < 0) != (b < 0) ? rest + b : rest;
}
TLC_FUNCTION int64_t tlc_saturate(double x, int64_t least, int64_t most) {
  return x != x ? 0 : x <= (double)least ? least : x >= (double)most ? most : (int64_t)x;
}
TLC_FUNCTION double tlc_floor(double x) {
  double whole = x > -4e18 && x < 4e18 ? (double)(int64_t)x : x;
  return whole > x ? whole - 1 : whole;
}
TLC_FUNCTION double tlc_ceil(double x) { return -tlc_floor(-x); }

/* Counts are doubles, which are exact up to the limit and cannot overflow past it. */
TLC_FUNCTION int tlc_check_memory(const void* address, double elements, unsigned alignment) {
  if (elements < 0 || elements > 281474976710656.0) return TLC_ERROR_SIZE;
  if (elements < 1) return TLC_SUCCESS;
  if (!address) return TLC_ERROR_NULL_POINTER;
  return (uintptr_t)address % alignment ? TLC_ERROR_MISALIGNED : TLC_SUCCESS;
}

/* The workspace that a buffer takes. */
TLC_FUNCTION size_t tlc_workspace_bytes(double elements, int bits) {
  return (size_t)(tlc_saturate(elements, 0, INT64_C(1) << 52) * bits + 2047) / 2048 * 256;
}

TLC_FUNCTION int tlc_is_empty(const int64_t* grid) { return grid[0] <= 0 || grid[1] <= 0 || grid[2] <= 0; }

TLC_FUNCTION int tlc_check_grid(const int64_t* grid, int64_t most_x, int64_t most_yz) {
  return !tlc_is_empty(grid) && (grid[0] > most_x || grid[1] > most_yz || grid[2] > most_yz) ? TLC_ERROR_SIZE : 0;
}

/* Whether the next variant should be tried. */
TLC_FUNCTION int tlc_is_unserved(int status) {
  return status == TLC_ERROR_NO_VARIANT || status == TLC_ERROR_ARCHITECTURE || status == TLC_ERROR_REQUIREMENT;
}

TLC_FUNCTION int tlc_driver_status(int result) { return result ? TLC_ERROR_DRIVER + result : TLC_SUCCESS; }

/* ISO C has no cast from an object pointer to a function pointer. */
TLC_FUNCTION int tlc_find(void* library, const char* name, void* function) {
  void* address = dlsym(library, name);
  memcpy(function, &address, sizeof address);
  return address ? TLC_SUCCESS : TLC_ERROR_NO_DRIVER;
}

TLC_FUNCTION tlc_module* tlc_find_module(tlc_module* const* list, unsigned long long context) {
  tlc_module* module = __atomic_load_n(list, __ATOMIC_ACQUIRE);
  while (module && module->context != context) module = module->next;
  return module;
}

TLC_FUNCTION tlc_module* tlc_new_module(unsigned long long context, const tlc_image* images, int count) {
  int64_t most = 0;
  tlc_module* module;
  for (int i = 0; i < count; ++i) most = tlc_max(most, images[i].kernel_count);
  module = (tlc_module*)calloc(1, sizeof(tlc_module) + (size_t)most * sizeof(tlc_entry));
  if (!module) return NULL;
  module->context = context;
  module->image = -1;
  module->entries = (tlc_entry*)(void*)(module + 1);
  return module;
}

/* The caller holds the lock. A failure is not kept, so the next launch tries again. */
TLC_FUNCTION int tlc_publish(tlc_module** list, tlc_module* module, int status) {
  if (status) {
    free(module);
    return status;
  }
  module->next = *list;
  __atomic_store_n(list, module, __ATOMIC_RELEASE);
  return TLC_SUCCESS;
}

/* Tells the image that a header was made with from any other. */
typedef struct tlc_fingerprint {
  size_t bytes;
  uint64_t head, whole;
} tlc_fingerprint;

/* FNV-1a. */
TLC_FUNCTION uint64_t tlc_hash(const void* data, size_t bytes) {
  uint64_t hash = UINT64_C(14695981039346656037);
  for (size_t i = 0; i < bytes; ++i) hash = (hash ^ ((const unsigned char*)data)[i]) * UINT64_C(1099511628211);
  return hash;
}

/* The first 64 bytes of an image give its size, so a shorter one is refused before its end is passed. */
TLC_FUNCTION int tlc_keep_image(void** kept, const tlc_fingerprint* expected, const void* image) {
  void *copy, *none = NULL;
  if (!image) return TLC_ERROR_NULL_POINTER;
  if (tlc_hash(image, 64) != expected->head || tlc_hash(image, expected->bytes) != expected->whole) return TLC_ERROR_IMAGE;
  copy = malloc(expected->bytes);
  if (!copy) return TLC_ERROR_HOST_MEMORY;
  memcpy(copy, image, expected->bytes);
  if (!__atomic_compare_exchange_n(kept, &none, copy, 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) free(copy);
  return TLC_SUCCESS;
}

TLC_FUNCTION int tlc_keep_file(void** kept, const tlc_fingerprint* expected, const char* path) {
  FILE* file;
  void* image;
  int status = TLC_ERROR_HOST_MEMORY;
  if (!path) return TLC_ERROR_NULL_POINTER;
  file = fopen(path, "rb");
  if (!file) return TLC_ERROR_IMAGE;
  image = malloc(expected->bytes + 1);
  if (image) {
    size_t bytes = fread(image, 1, expected->bytes + 1, file);
    status = bytes == expected->bytes ? tlc_keep_image(kept, expected, image) : TLC_ERROR_IMAGE;
  }
  free(image);
  fclose(file);
  return status;
}

TLC_FUNCTION const char* tlc_status_text(int status) {
  switch (status) {
    case TLC_SUCCESS: return "success";
    case TLC_ERROR_NULL_POINTER: return "a pointer is null";
    case TLC_ERROR_MISALIGNED: return "a pointer is misaligned";
    case TLC_ERROR_SIZE: return "a size is negative or too large";
    case TLC_ERROR_REQUIREMENT: return "the sizes or scalars break an assumption of the kernel";
    case TLC_ERROR_NO_VARIANT: return "no variant fits these sizes";
    case TLC_ERROR_ARCHITECTURE: return "the kernel was not built for this device's architecture";
    case TLC_ERROR_NO_DRIVER: return "the GPU driver is missing or too old";
    case TLC_ERROR_NO_DEVICE: return "there is no GPU";
    case TLC_ERROR_NOT_LOADED: return "the image has not been loaded";
    case TLC_ERROR_IMAGE: return "the image is unreadable, or not the one that the header was made with";
    case TLC_ERROR_HOST_MEMORY: return "the host is out of memory";
    case TLC_ERROR_ASSERTION: return "an assertion failed in the kernel";
    default: return status > TLC_ERROR_DRIVER ? "the driver reported an error" : "unknown status";
  }
}
#endif

#ifndef TLC_FIND_ROW_1
#define TLC_FIND_ROW_1
/* `keys` holds sorted rows of `width` numbers. Gives the one that equals `wanted`, or -1. */
TLC_FUNCTION int tlc_find_row(const int64_t* keys, int rows, int width, const int64_t* wanted) {
  for (int first = 0, end = rows; first < end;) {
    int middle = first + (end - first) / 2, at = 0;
    const int64_t* key = keys + middle * width;
    while (at < width && key[at] == wanted[at]) ++at;
    if (at == width) return middle;
    if (key[at] < wanted[at]) first = middle + 1;
    else end = middle;
  }
  return -1;
}
#endif
