#ifndef TLC_HIP_RUNTIME_1
#define TLC_HIP_RUNTIME_1
/* The numbers here are those of hip_runtime_api.h, from ROCm 5 on. */
typedef struct tlc_hip_dim3 {
  unsigned x, y, z;
} tlc_hip_dim3;

/* All zeros is its initial state, for the lock too. */
typedef struct tlc_hip {
  pthread_mutex_t lock;
  int ready;
  const char* (*GetErrorString)(int);
  int (*GetLastError)(void);
  int (*GetDeviceCount)(int*);
  int (*GetDevice)(int*);
  int (*DeviceGetAttribute)(int*, int, int);
  int (*ModuleLoadData)(void**, const void*);
  int (*ModuleUnload)(void*);
  int (*ModuleGetFunction)(void**, void*, const char*);
  int (*ModuleOccupancyMaxActiveBlocksPerMultiprocessor)(int*, void*, int, size_t);
  int (*OccupancyMaxActiveBlocksPerMultiprocessor)(int*, const void*, int, size_t);
  int (*ModuleLaunchKernel)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,
                            void**);
  int (*LaunchKernel)(const void*, tlc_hip_dim3, tlc_hip_dim3, void**, size_t, void*);
  int (*LaunchCooperativeKernel)(const void*, tlc_hip_dim3, tlc_hip_dim3, void**, unsigned, void*);
  /* Older releases lack these. */
  int (*ThreadExchangeStreamCaptureMode)(int*);
  int (*ModuleLaunchCooperativeKernel)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                                       void**);
} tlc_hip;

TLC_FUNCTION int tlc_hip_open(tlc_hip* hip) {
  static const char* const names[4] = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
  void* library = NULL;
  int devices = 0;
  /* The caller's streams and memory belong to the release that it has loaded, so that one comes first. */
  for (int i = 7; i >= 0 && !library; --i)
    library = i >= 4 ? dlopen(names[i - 4], RTLD_NOW | RTLD_NOLOAD) : dlopen(names[3 - i], RTLD_NOW);
  if (!library) library = dlopen("/opt/rocm/lib/libamdhip64.so", RTLD_NOW);
  if (!library) return TLC_ERROR_NO_DRIVER;
#define TLC_FIND(name) tlc_find(library, "hip" #name, &hip->name)
  TLC_TRY(TLC_FIND(GetErrorString));
  TLC_TRY(TLC_FIND(GetLastError));
  TLC_TRY(TLC_FIND(GetDeviceCount));
  TLC_TRY(TLC_FIND(GetDevice));
  TLC_TRY(TLC_FIND(DeviceGetAttribute));
  TLC_TRY(TLC_FIND(ModuleLoadData));
  TLC_TRY(TLC_FIND(ModuleUnload));
  TLC_TRY(TLC_FIND(ModuleGetFunction));
  TLC_TRY(TLC_FIND(ModuleOccupancyMaxActiveBlocksPerMultiprocessor));
  TLC_TRY(TLC_FIND(OccupancyMaxActiveBlocksPerMultiprocessor));
  TLC_TRY(TLC_FIND(ModuleLaunchKernel));
  TLC_TRY(TLC_FIND(LaunchKernel));
  TLC_TRY(TLC_FIND(LaunchCooperativeKernel));
  TLC_FIND(ThreadExchangeStreamCaptureMode);
  TLC_FIND(ModuleLaunchCooperativeKernel);
#undef TLC_FIND
  if (hip->GetDeviceCount(&devices) || devices == 0) return TLC_ERROR_NO_DEVICE;
  __atomic_store_n(&hip->ready, 1, __ATOMIC_RELEASE);
  return TLC_SUCCESS;
}

/* Gives a hipError_t. */
TLC_FUNCTION int tlc_hip_load_image(tlc_hip* hip, const tlc_image* image, const void* code, int processors,
                                    tlc_entry* entries) {
  void* handle = NULL;
  int result = code ? hip->ModuleLoadData(&handle, code) : 0;
  for (int k = 0; k < image->kernel_count && !result; ++k) {
    const tlc_kernel* kernel = &image->kernels[k];
    int count = 0, threads = (int)kernel->threads;
    if (code) result = hip->ModuleGetFunction(&entries[k].function, handle, kernel->symbol);
    if (!result && (kernel->flags & TLC_PERSISTENT)) {
      result = code ? hip->ModuleOccupancyMaxActiveBlocksPerMultiprocessor(&count, entries[k].function, threads,
                                                                           kernel->shared_bytes)
                    : hip->OccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel->address, threads, kernel->shared_bytes);
    }
    entries[k].resident_blocks = tlc_max(count, 1) * processors;
  }
  if (result && handle) hip->ModuleUnload(handle);
  return result;
}

/* The layout of a device's properties changes between releases, so the run-time library is asked which image it takes.
   Gives a hipError_t. */
TLC_FUNCTION int tlc_hip_load(tlc_hip* hip, const tlc_image* images, int count, const void* file, tlc_module* module) {
  int processors = 0;
  TLC_TRY(hip->DeviceGetAttribute(&processors, 63 /* MultiprocessorCount */, (int)module->context));
  for (int i = 0; i < count && module->image < 0; ++i) {
    int result = tlc_hip_load_image(hip, &images[i], file ? file : images[i].code, processors, module->entries);
    if (result == 0) {
      module->image = i;
      module->kernels = images[i].kernels;
    } else if (result == 200 /* InvalidImage */ || result == 209 /* NoBinaryForGpu */ || result == 218 /* InvalidKernelFile */ ||
               result == 303 /* SharedObjectInitFailed */ || result == 500 /* NotFound */) {
      hip->GetLastError();
    } else {
      return result;
    }
  }
  return 0;
}

/* Finds the variant's module for the current device, loading it the first time. */
TLC_FUNCTION int tlc_hip_prepare(tlc_hip* hip, tlc_module** list, const tlc_image* images, int count, const void* file,
                                 const tlc_module** found) {
  int device = 0, status = TLC_SUCCESS;
  if (!__atomic_load_n(&hip->ready, __ATOMIC_ACQUIRE)) {
    pthread_mutex_lock(&hip->lock);
    if (!hip->ready) status = tlc_hip_open(hip);
    pthread_mutex_unlock(&hip->lock);
    if (status) return status;
  }
  TLC_TRY(tlc_driver_status(hip->GetDevice(&device)));
  *found = tlc_find_module(list, (unsigned)device);
  if (!*found) {
    pthread_mutex_lock(&hip->lock);
    if (!tlc_find_module(list, (unsigned)device)) {
      tlc_module* module = tlc_new_module((unsigned)device, images, count);
      int mode = 2 /* Relaxed: loading must not end a graph's capture. */;
      if (hip->ThreadExchangeStreamCaptureMode) hip->ThreadExchangeStreamCaptureMode(&mode);
      status = module ? tlc_driver_status(tlc_hip_load(hip, images, count, file, module)) : TLC_ERROR_HOST_MEMORY;
      if (hip->ThreadExchangeStreamCaptureMode) hip->ThreadExchangeStreamCaptureMode(&mode);
      status = tlc_publish(list, module, status);
    }
    pthread_mutex_unlock(&hip->lock);
    if (status) return status;
    *found = tlc_find_module(list, (unsigned)device);
  }
  return (*found)->image < 0 ? TLC_ERROR_ARCHITECTURE : TLC_SUCCESS;
}

TLC_FUNCTION int tlc_hip_launch(tlc_hip* hip, const tlc_module* module, int index, const int64_t* extents, void** args,
                                void* stream) {
  const tlc_kernel* kernel = &module->kernels[index];
  const tlc_entry* entry = &module->entries[index];
  int64_t blocks = kernel->flags & TLC_PERSISTENT ? tlc_min(extents[0], entry->resident_blocks) : extents[0];
  tlc_hip_dim3 grid = {(unsigned)blocks, (unsigned)extents[1], (unsigned)extents[2]}, block = {kernel->threads, 1, 1};
  unsigned shared = kernel->shared_bytes;
  if (blocks * kernel->threads > (int64_t)UINT32_MAX) return TLC_ERROR_SIZE;
  if (kernel->flags & TLC_COOPERATIVE) {
    if (kernel->address) return tlc_driver_status(hip->LaunchCooperativeKernel(kernel->address, grid, block, args, shared, stream));
    if (!hip->ModuleLaunchCooperativeKernel) return TLC_ERROR_NO_DRIVER;
    return tlc_driver_status(
        hip->ModuleLaunchCooperativeKernel(entry->function, grid.x, grid.y, grid.z, block.x, 1, 1, shared, stream, args));
  }
  if (kernel->address) return tlc_driver_status(hip->LaunchKernel(kernel->address, grid, block, args, shared, stream));
  return tlc_driver_status(hip->ModuleLaunchKernel(entry->function, grid.x, grid.y, grid.z, block.x, 1, 1, shared, stream, args, NULL));
}

TLC_FUNCTION const char* tlc_hip_error(tlc_hip* hip, int status) {
  int known = status > TLC_ERROR_DRIVER && __atomic_load_n(&hip->ready, __ATOMIC_ACQUIRE);
  return known ? hip->GetErrorString(status - TLC_ERROR_DRIVER) : tlc_status_text(status);
}
#endif
