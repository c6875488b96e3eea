/* A stand-in for libcuda.so.1, built against the real cuda.h so that the launcher's own copies of its layouts and
   numbers are tested. It runs no kernel, and prints what it is asked to do. $GPU is its compute capability, or "none";
   $KERNELS may be "hang" or "fault". */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CUctx_st {
  unsigned long long id;
};
struct CUmod_st {
  unsigned long long context;
};
struct CUfunc_st {
  unsigned long long context;
  int shared_bytes;
  char name[128];
};

static struct CUctx_st primary = {1};
static __thread CUcontext current;
static __thread CUstreamCaptureMode capture_mode;
/* For tests to read and set. */
int loads, launches, quiet;
void (*on_launch)(void** args);

static int is(const char* variable, const char* value) { return getenv(variable) && !strcmp(getenv(variable), value); }
static int generation(void) { return getenv("GPU") ? atoi(getenv("GPU")) : 90; }
#define SAY(...) (quiet ? 0 : printf(__VA_ARGS__))

CUresult cuInit(unsigned flags) { return flags || is("GPU", "none") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "illegal address" : "some error";
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) { return *context = current, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) { return *id = context->id, CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return *device = 0, current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuCtxSynchronize(void) { return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return snprintf(name, size, "stand-in %d", device), CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return *context = &primary + device, CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = generation() / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = generation() % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 10; break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 1 << 20; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = (generation() == 86 ? 99 : 227) * 1024; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  CUstreamCaptureMode old = capture_mode;
  capture_mode = *mode;
  *mode = old;
  return CUDA_SUCCESS;
}

/* A cubin's architecture is a byte of its ELF flags: the second from version 8 of the ABI on, and before it the first.
 */
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const unsigned char* bytes = image;
  int elf = !memcmp(bytes, "\177ELF", 4), built_for = bytes[bytes[8] >= 8 ? 49 : 48];
  if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (elf && (built_for / 10 != generation() / 10 || built_for > generation())) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (elf)
    SAY("load sm_%d in context %llu\n", built_for, current->id);
  else
    SAY("load %s in context %llu\n", bytes[0] == 0x50 ? "fatbin" : strstr(image, ".entry") ? "ptx" : "?", current->id);
  __atomic_add_fetch(&loads, 1, __ATOMIC_RELAXED);
  *module = malloc(sizeof **module);
  (*module)->context = current->id;
  return CUDA_SUCCESS;
}
CUresult cuModuleUnload(CUmodule module) { return free(module), CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = malloc(sizeof **function);
  **function = (struct CUfunc_st){module->context, 48 * 1024, ""};
  snprintf((*function)->name, sizeof(*function)->name, "%s", name);
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  function->shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
  *blocks = shared_bytes > (size_t)function->shared_bytes ? 0 : 384 / threads;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function, const CUlaunchConfig* config) {
  if (!function || config->numAttrs != 1 || config->attrs->id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
    return CUDA_ERROR_INVALID_VALUE;
  *clusters = 9 / (int)config->attrs->value.clusterDim.x;
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  if ((uintptr_t)map % 64 || interleave || fill || promotion != CU_TENSOR_MAP_L2_PROMOTION_L2_128B)
    return CUDA_ERROR_INVALID_VALUE;
  SAY("map of %p, %s, swizzle %d:", address, type == CU_TENSOR_MAP_DATA_TYPE_FLOAT16 ? "float16" : "other",
      16 << swizzle);
  for (cuuint32_t axis = 0; axis < rank; ++axis) {
    if (steps[axis] != 1 || extents[axis] == 0) return CUDA_ERROR_INVALID_VALUE;
    SAY(" (extent %lu, box %u, stride %lu)", extents[axis], box[axis], axis ? strides[axis - 1] : 0);
  }
  SAY("\n");
  memcpy(map, &address, sizeof address);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** args, void** extra) {
  if (function->context != current->id) return CUDA_ERROR_INVALID_HANDLE;
  if (extra || config->sharedMemBytes > (unsigned)function->shared_bytes || capture_mode)
    return CUDA_ERROR_INVALID_VALUE;
  if (config->hStream == (CUstream)0xbad) return CUDA_ERROR_ILLEGAL_ADDRESS;
  SAY("launch %s grid %u,%u,%u block %u,%u,%u shared %u stream %p", function->name, config->gridDimX, config->gridDimY,
      config->gridDimZ, config->blockDimX, config->blockDimY, config->blockDimZ, config->sharedMemBytes,
      (void*)config->hStream);
  for (const CUlaunchAttribute* a = config->attrs; a < config->attrs + config->numAttrs; ++a) {
    if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      SAY(" cluster %u,%u,%u", a->value.clusterDim.x, a->value.clusterDim.y, a->value.clusterDim.z);
    if (a->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && a->value.cooperative) SAY(" cooperative");
    if (a->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
        a->value.programmaticStreamSerializationAllowed)
      SAY(" early");
  }
  SAY("\n");
  if (on_launch) on_launch(args);
  __atomic_add_fetch(&launches, 1, __ATOMIC_RELAXED);
  return CUDA_SUCCESS;
}

/* What `tlc --run` uses besides. */
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return *address = (CUdeviceptr)aligned_alloc(256, bytes / 256 * 256 + 256), CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) { return free((void*)address), CUDA_SUCCESS; }
CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
  return memset((void*)to, value, bytes), CUDA_SUCCESS;
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return memcpy((void*)to, from, bytes), CUDA_SUCCESS;
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) { return memcpy(to, (void*)from, bytes), CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent* event, unsigned flags) { return *event = calloc(1, sizeof(int) + flags), CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return *(int*)event = launches, stream ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
CUresult cuEventQuery(CUevent event) {
  if (!event || is("KERNELS", "fault")) return CUDA_ERROR_ILLEGAL_ADDRESS;
  return is("KERNELS", "hang") ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}
/* Each launch takes a millisecond. tlc asks for the first version, which every driver has. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return *milliseconds = (float)(*(int*)end - *(int*)start), CUDA_SUCCESS;
}
