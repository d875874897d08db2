/* A libcuda.so.1 for machines with no GPU. It accepts cubins and launches, and runs nothing. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_INITIALIZED = 3, INVALID_DEVICE = 101, INVALID_IMAGE = 200 };
enum { THREADS_PER_BLOCK = 1, WARP_SIZE = 10, REGISTERS = 12, MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76,
       SHARED_PER_MULTIPROCESSOR = 81, SHARED_PER_BLOCK = 97 };

/* Read by tests, through ctypes, to prove that a launch reached the driver. */
long stub_launches;
long stub_stream; /* of the last one */

static int handle;
static pid_t first_user;

typedef struct { unsigned grid[3], block[3], shared_bytes; long stream; } LaunchConfig;

static int setting(const char *name, int fallback) {
  const char *value = getenv(name);
  return value ? atoi(value) : fallback;
}

static int devices(void) { return setting("STUB_CUDA_DEVICES", 1); }
static int capability(void) { return setting("STUB_CUDA_CAPABILITY", 90); }

static int is_forked(void) { return setting("STUB_CUDA_FAILS_AFTER_FORK", 0) && first_user && first_user != getpid(); }

int cuInit(unsigned flags) {
  if (!first_user) first_user = getpid();
  return is_forked() ? NOT_INITIALIZED : setting("STUB_CUDA_INIT_ERROR", SUCCESS);
}

int cuDriverGetVersion(int *version) { *version = setting("STUB_CUDA_DRIVER_VERSION", 13000); return SUCCESS; }
int cuDeviceGetCount(int *count) { *count = devices(); return SUCCESS; }
int cuDeviceGet(int *device, int index) { *device = index; return index < devices() ? SUCCESS : INVALID_DEVICE; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, "Stub GPU", size); return SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  switch (attribute) {
  case THREADS_PER_BLOCK: *value = 1024; break;
  case WARP_SIZE: *value = 32; break;
  case REGISTERS: *value = 65536; break;
  case MULTIPROCESSORS: *value = 132; break;
  case MAJOR: *value = capability() / 10; break;
  case MINOR: *value = capability() % 10; break;
  case SHARED_PER_MULTIPROCESSOR: *value = 228 * 1024; break;
  case SHARED_PER_BLOCK: *value = 227 * 1024; break;
  default: *value = 1;
  }
  return SUCCESS;
}

int cuGetErrorString(int error, const char **text) {
  *text = error == INVALID_IMAGE ? "device kernel image is invalid" : "stub driver error";
  return SUCCESS;
}

int cuGetErrorName(int error, const char **name) {
  *name = error == INVALID_IMAGE ? "CUDA_ERROR_INVALID_IMAGE" : "CUDA_ERROR_STUB";
  return SUCCESS;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &handle; return SUCCESS; }
int cuCtxGetCurrent(void **context) { *context = &handle; return SUCCESS; }
int cuCtxSetCurrent(void *context) { return SUCCESS; }
int cuCtxGetDevice(int *device) { *device = 0; return is_forked() ? NOT_INITIALIZED : SUCCESS; }
int cuCtxGetLimit(size_t *value, int limit) { *value = 0; return SUCCESS; }
int cuCtxSetLimit(int limit, size_t value) { return SUCCESS; }

int cuModuleLoadData(void **module, const void *image) {
  *module = &handle;
  return memcmp(image, "\177ELF", 4) ? INVALID_IMAGE : setting("STUB_CUDA_LOAD_ERROR", SUCCESS);
}

int cuModuleUnload(void *module) { return SUCCESS; }
int cuModuleGetFunction(void **function, void *module, const char *name) { *function = &handle; return SUCCESS; }
int cuFuncGetAttribute(int *value, int attribute, void *function) { *value = attribute == 0 ? 1024 : 0; return SUCCESS; }
int cuFuncSetAttribute(void *function, int attribute, int value) { return SUCCESS; }
int cuFuncSetCacheConfig(void *function, int config) { return SUCCESS; }
int cuPointerGetAttribute(uint64_t *value, int attribute, uint64_t pointer) { *value = pointer; return SUCCESS; }
int cuStreamIsCapturing(void *stream, int *status) { *status = 0; return SUCCESS; }

int cuLaunchKernelEx(const LaunchConfig *config, void *function, void **arguments, void **extra) {
  stub_launches++;
  stub_stream = config->stream;
  return SUCCESS;
}
