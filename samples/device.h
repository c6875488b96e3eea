/* Device memory for the samples. A real program has its own, from the CUDA libraries; these few functions open the
   driver by themselves so that a sample builds with nothing but `cc`. With -DON_CPU they use the host's memory. */
#ifndef SAMPLES_DEVICE_H
#define SAMPLES_DEVICE_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef ON_CPU
static inline void device_open(void) {}
static inline void* device_copy_of(const void* data, size_t bytes) {
  return memcpy(aligned_alloc(256, (bytes + 255) / 256 * 256), data, bytes);
}
static inline void device_read(void* data, const void* device, size_t bytes) { memcpy(data, device, bytes); }
#else
static inline void* driver_function(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = driver ? dlsym(driver, name) : NULL;
  if (function) return function;
  fprintf(stderr, "there is no NVIDIA driver\n");
  exit(1);
}

#define DRIVER_CALL(name, types, ...)                                \
  do {                                                               \
    int result = ((int(*) types)driver_function(name))(__VA_ARGS__); \
    if (result == 0) break;                                          \
    fprintf(stderr, "%s failed with %d\n", name, result);            \
    exit(1);                                                         \
  } while (0)

static inline void device_open(void) {
  void* context = NULL;
  DRIVER_CALL("cuInit", (unsigned), 0);
  DRIVER_CALL("cuDevicePrimaryCtxRetain", (void**, int), &context, 0);
  DRIVER_CALL("cuCtxSetCurrent", (void*), context);
}

static inline void* device_copy_of(const void* data, size_t bytes) {
  void* device = NULL;
  DRIVER_CALL("cuMemAlloc_v2", (void**, size_t), &device, bytes);
  DRIVER_CALL("cuMemcpyHtoD_v2", (void*, const void*, size_t), device, data, bytes);
  return device;
}

/* Waits for the default stream. */
static inline void device_read(void* data, const void* device, size_t bytes) {
  DRIVER_CALL("cuMemcpyDtoH_v2", (void*, const void*, size_t), data, device, bytes);
}
#endif

#endif
