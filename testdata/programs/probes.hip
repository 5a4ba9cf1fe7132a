// Programs that need the test's help: they say what they saw, or run what the environment names.
// Link with -rdynamic.
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <string>

constexpr int COUNT = 256;

// Prints a line for each GPU, with what four attempts came to.
template <typename Attempt>
static void try_on_each_gpu(Attempt attempt) {
  int gpus;
  CHECK(hipGetDeviceCount(&gpus));
  setvbuf(stdout, nullptr, _IONBF, 0);
  for (int gpu = 0; gpu < gpus; ++gpu) {
    CHECK(hipSetDevice(gpu));
    for (int i = 0; i < 4; ++i) printf("%d%c", attempt(), i == 3 ? '\n' : ' ');
  }
}

__global__ void scale(float* out, float factor) { out[threadIdx.x] = threadIdx.x * factor; }

// The number of wrong values of each launch.
static void products() {
  try_on_each_gpu([] {
    float* buffer = on_device<float>(COUNT);
    CHECK(hipMemset(buffer, 0, COUNT * sizeof(float)));
    scale<<<1, COUNT>>>(buffer, 1.5f);
    int i = 0, wrong = 0;
    for (float value : download(buffer, COUNT)) wrong += value != i++ * 1.5f;
    return wrong;
  });
}

// The error of each allocation.
static void allocations() {
  try_on_each_gpu([] {
    void* buffer;
    return static_cast<int>(hipMalloc(&buffer, 1000));
  });
}

// For a GPU with 1 GiB.
static void fill_vram() {
  void *first, *second;
  for (int i = 0; i < 3; ++i) {
    CHECK(hipMalloc(&first, 600 << 20));
    EXPECT(hipMalloc(&second, 600 << 20) == hipErrorOutOfMemory);
    CHECK(hipFree(first));
  }
}

// Runs $COMMAND, with this process in $HOLDER, while it has a queue and 64 MiB on the last GPU.
static void hold() {
  int gpus;
  CHECK(hipGetDeviceCount(&gpus));
  CHECK(hipSetDevice(gpus - 1));
  scale<<<1, COUNT>>>(on_device<float>(16 << 20), 1);
  CHECK(hipDeviceSynchronize());
  setenv("HOLDER", std::to_string(getpid()).c_str(), 1);
  EXPECT(system(getenv("COMMAND")) == 0);
}

__global__ void relay(const int* from, int* to) {
  while (!__hip_atomic_load(from, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
  __hip_atomic_store(to, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

// For two seconds a kernel waits on device memory for another, which waits for the host.
static void slow_relay() {
  int *host, *device = on_device<int>(1);
  hipStream_t streams[2];
  CHECK(hipHostMalloc(&host, 2 * sizeof(int), hipHostMallocCoherent));
  host[0] = host[1] = 0;
  CHECK(hipMemcpy(device, host, sizeof(int), hipMemcpyHostToDevice));
  for (hipStream_t& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  relay<<<1, 1, 0, streams[0]>>>(&host[0], device);
  relay<<<1, 1, 0, streams[1]>>>(device, &host[1]);
  sleep(2);
  __atomic_store_n(&host[0], 1, __ATOMIC_RELEASE);
  CHECK(hipDeviceSynchronize());
  EXPECT(host[1] == 1);
}

// With no launch in between, hipMalloc gets the address that a pool has had.
static void reuse_pooled_address() {
  float *pooled, *plain = nullptr;
  scale<<<1, COUNT>>>(on_device<float>(COUNT), 1);
  CHECK(hipMallocAsync(&pooled, COUNT * sizeof(float), nullptr));
  CHECK(hipFreeAsync(pooled, nullptr));
  CHECK(hipDeviceSynchronize());
  CHECK(hipFree(on_device<char>(1 << 30)));
  for (int i = 0; i < 1000 && plain != pooled; ++i) plain = on_device<float>(COUNT);
  EXPECT(plain == pooled);
  scale<<<1, COUNT>>>(plain, 1);
  CHECK(hipDeviceSynchronize());
}

// It overruns its buffer, so that there are stacks to name.
extern "C" void while_loading() {
  scale<<<1, COUNT>>>(on_device<float>(COUNT - 1), 1);
  CHECK(hipDeviceSynchronize());
}

// The constructor of $LIBRARY calls `while_loading`.
static void load() { EXPECT(dlopen(getenv("LIBRARY"), RTLD_NOW)); }

static void unknown_ioctl() {
  long argument = 0;
  EXPECT(ioctl(open("/dev/kfd", O_RDWR), _IOWR('K', 0x7e, long), &argument) == -1 && errno == EINVAL);
}

static void share() {
  hipIpcMemHandle_t handle;
  EXPECT(hipIpcGetMemHandle(&handle, on_device<char>(4 << 20)) != hipSuccess);
}

__global__ void cube_face(float* values) { *values = __builtin_amdgcn_cubeid(values[0], values[1], values[2]); }

static void graphics_instruction() {
  cube_face<<<1, 1>>>(on_device<float>(3));
  CHECK(hipDeviceSynchronize());
}

int main(int, char** arguments) {
  return run_scenarios(arguments, {
    {"products", products},
    {"allocations", allocations},
    {"fill-vram", fill_vram},
    {"hold", hold},
    {"slow-relay", slow_relay},
    {"reuse-pooled-address", reuse_pooled_address},
    {"load", load},
    {"unknown-ioctl", unknown_ioctl},
    {"share", share},
    {"graphics-instruction", graphics_instruction},
  });
}
