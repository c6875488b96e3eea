/* A stand-in for libamdhip64.so, built against the real header. It has two devices: a gfx942 and a gfx90a. */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <string.h>

static int current;

hipError_t hipSetDevice(int device) { return current = device, hipSuccess; }
hipError_t hipGetDevice(int* device) { return *device = current, hipSuccess; }
hipError_t hipGetDeviceCount(int* count) { return *count = 2, hipSuccess; }
hipError_t hipGetLastError(void) { return hipSuccess; }
const char* hipGetErrorString(hipError_t error) {
  return error == hipErrorInvalidValue ? "invalid value" : "some error";
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  *value = 10 + device;
  return attribute == hipDeviceAttributeMultiprocessorCount ? hipSuccess : hipErrorInvalidValue;
}

/* A code object's architecture is the first byte of its ELF flags. */
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  *module = (hipModule_t)image;
  return ((const unsigned char*)image)[48] == (current ? 0x3f : 0x4c) ? hipSuccess : hipErrorNoBinaryForGpu;
}
hipError_t hipModuleUnload(hipModule_t module) { return hipSuccess; }
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return *function = (hipFunction_t)name, hipSuccess;
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t function, int threads,
                                                              size_t shared) {
  return *blocks = 2, hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned threads,
                                 unsigned ty, unsigned tz, unsigned shared, hipStream_t stream, void** args,
                                 void** extra) {
  if (stream) return hipErrorInvalidValue;
  printf("launch %s grid %u,%u,%u block %u,%u,%u shared %u args %p %d\n", (const char*)function, x, y, z, threads, ty,
         tz, shared, *(void**)args[0], *(int*)args[1]);
  return hipSuccess;
}

/* Only a .hip uses these. */
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads, size_t shared) {
  return hipErrorNotSupported;
}
hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** args, size_t shared, hipStream_t stream) {
  return hipErrorNotSupported;
}
hipError_t hipLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** args, unsigned shared,
                                      hipStream_t stream) {
  return hipErrorNotSupported;
}
