// Correct programs that check their own answers. Link with -lhiprtc, or define WITHOUT_HIPRTC.
// Only `two-gpus` needs a second GPU.
#include "scenario.h"

#include <hip/hip_cooperative_groups.h>
#ifndef WITHOUT_HIPRTC
#include <hip/hiprtc.h>
#endif
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

// No multiple of a wave or a page, so that an access too many is a finding.
constexpr int N = 1001;
constexpr size_t BYTES = N * sizeof(int);
static char* program;

__global__ void count_from(int* out, int count, int first) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = first + i;
}

__global__ void add(int* out, const int* in, int count, int amount) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i] + amount;
}

static void start_count(int* out, int first, hipStream_t stream = nullptr, int count = N) {
  count_from<<<(count + 255) / 256, 256, 0, stream>>>(out, count, first);
}

static void start_add(int* out, const int* in, int amount, hipStream_t stream = nullptr, int count = N) {
  add<<<(count + 255) / 256, 256, 0, stream>>>(out, in, count, amount);
}

static bool counts_from(const int* values, int first, int count = N) {
  for (int i = 0; i < count; ++i)
    if (values[i] != first + i) return false;
  return true;
}

static bool holds_count(const int* buffer, int first) {
  return counts_from(download(buffer, N).data(), first);
}

static hipStream_t new_stream() {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static void launch() {
  int* buffer = on_device<int>(N);
  start_count(buffer, 7);
  EXPECT(holds_count(buffer, 7));
  CHECK(hipFree(buffer));
}

// More streams than hardware queues, each waiting for the one before.
static void streams() {
  int* buffer = on_device<int>(N);
  hipEvent_t done;
  CHECK(hipEventCreateWithFlags(&done, hipEventDisableTiming));
  start_count(buffer, 0);
  CHECK(hipEventRecord(done));
  hipStream_t all[6];
  for (hipStream_t& stream : all) stream = new_stream();
  for (int step = 0; step < 60; ++step) {
    CHECK(hipStreamWaitEvent(all[step % 6], done, 0));
    start_add(buffer, buffer, 1, all[step % 6]);
    CHECK(hipEventRecord(done, all[step % 6]));
  }
  std::atomic<bool> was_called{false};
  auto call = [](hipStream_t, hipError_t, void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
  CHECK(hipStreamAddCallback(all[5], call, &was_called, 0));
  for (hipStream_t stream : all) {
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipStreamDestroy(stream));
  }
  EXPECT(was_called && holds_count(buffer, 60));
}

static void events() {
  int* buffer = on_device<int>(N);
  hipEvent_t start, stop;
  CHECK(hipEventCreate(&start));
  CHECK(hipEventCreateWithFlags(&stop, hipEventBlockingSync));
  auto before = std::chrono::steady_clock::now();
  CHECK(hipEventRecord(start));
  start_count(buffer, 1);
  CHECK(hipDeviceSynchronize());
  usleep(50'000);
  start_add(buffer, buffer, 1);
  CHECK(hipEventRecord(stop));
  CHECK(hipEventSynchronize(stop));
  std::chrono::duration<float, std::milli> on_host = std::chrono::steady_clock::now() - before;
  float on_gpu;
  CHECK(hipEventElapsedTime(&on_gpu, start, stop));
  EXPECT(on_gpu >= 45 && on_gpu <= 1.1f * on_host.count());
}

static void replay_capture(hipStream_t stream, int times) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  while (times--) CHECK(hipGraphLaunch(executable, stream));
  CHECK(hipStreamSynchronize(stream));
  CHECK(hipGraphExecDestroy(executable));
  CHECK(hipGraphDestroy(graph));
}

static void graphs() {
  int *total = on_device<int>(N), *scratch = on_device<int>(N);
  hipStream_t stream = new_stream();
  start_count(total, 0, stream);
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMemsetAsync(scratch, 0, BYTES, stream));
  start_add(scratch, total, 2, stream);
  start_add(scratch, scratch, 3, stream);
  CHECK(hipMemcpyAsync(total, scratch, BYTES, hipMemcpyDeviceToDevice, stream));
  replay_capture(stream, 4);
  EXPECT(holds_count(total, 20));
}

static void use_in_place(int* shared) {
  for (int i = 0; i < N; ++i) shared[i] = i;
  start_add(shared, shared, 5);
  CHECK(hipDeviceSynchronize());
  EXPECT(counts_from(shared, 5));
}

static void pinned() {
  int* host;
  CHECK(hipHostMalloc(&host, BYTES));
  use_in_place(host);
  int* device = on_device<int>(N);
  CHECK(hipMemcpyAsync(device, host, BYTES, hipMemcpyHostToDevice));
  EXPECT(holds_count(device, 5));
  CHECK(hipHostFree(host));
}

// The two halves share a page, and one outlives the other.
static void registered() {
  std::vector<int> host(2 * N);
  int* seen[2];
  for (int half = 0; half < 2; ++half) {
    CHECK(hipHostRegister(&host[half * N], BYTES, hipHostRegisterMapped));
    CHECK(hipHostGetDevicePointer(reinterpret_cast<void**>(&seen[half]), &host[half * N], 0));
  }
  for (int half = 0; half < 2; ++half) {
    start_count(seen[half], half * N);
    CHECK(hipDeviceSynchronize());
    CHECK(hipHostUnregister(&host[half * N]));
  }
  EXPECT(counts_from(host.data(), 0, 2 * N));
}

static void managed() {
  int* shared;
  CHECK(hipMallocManaged(&shared, BYTES));
  use_in_place(shared);
  CHECK(hipFree(shared));
}

// Nothing waits, so the pool hands out memory that earlier kernels have yet to use.
static void pooled() {
  int* total = on_device<int>(N);
  hipStream_t stream = new_stream();
  start_count(total, 0, stream);
  for (int step = 0; step < 40; ++step) {
    int *scratch, count = N + step % 3 * 100;
    CHECK(hipMallocAsync(&scratch, count * sizeof(int), stream));
    start_count(scratch, 0, stream, count);
    start_add(scratch, total, 1, stream);
    start_add(total, scratch, 1, stream);
    CHECK(hipFreeAsync(scratch, stream));
    if (step % 16 == 15) CHECK(hipStreamSynchronize(stream));
  }
  CHECK(hipStreamSynchronize(stream));
  EXPECT(holds_count(total, 80));
}

// The graph gets memory that the pool has had before.
static void pooled_graph() {
  int *total = on_device<int>(N), *scratch;
  hipStream_t stream = new_stream();
  CHECK(hipMallocAsync(&scratch, BYTES, stream));
  start_count(scratch, 0, stream);
  start_add(total, scratch, 0, stream);
  CHECK(hipFreeAsync(scratch, stream));
  CHECK(hipStreamSynchronize(stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMallocAsync(&scratch, BYTES, stream));
  start_add(scratch, total, 1, stream);
  start_add(total, scratch, 1, stream);
  CHECK(hipFreeAsync(scratch, stream));
  replay_capture(stream, 2);
  EXPECT(holds_count(total, 4));
}

// One array lies across two pieces of memory.
static void virtual_memory() {
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
  const size_t piece = 2 << 20;
  char* base;
  CHECK(hipMemAddressReserve(reinterpret_cast<void**>(&base), 2 * piece, 0, nullptr, 0));
  hipMemGenericAllocationHandle_t handles[2];
  for (int i = 0; i < 2; ++i) {
    CHECK(hipMemCreate(&handles[i], piece, &properties, 0));
    CHECK(hipMemMap(base + i * piece, piece, 0, handles[i], 0));
    CHECK(hipMemSetAccess(base + i * piece, piece, &access, 1));
  }
  int *across = reinterpret_cast<int*>(base + piece) - N / 2, *result = on_device<int>(N);
  start_count(across, 3);
  start_add(result, across, 1);
  EXPECT(holds_count(result, 4));
  for (int i = 0; i < 2; ++i) {
    CHECK(hipMemUnmap(base + i * piece, piece));
    CHECK(hipMemRelease(handles[i]));
  }
  CHECK(hipMemAddressFree(base, 2 * piece));
}

__constant__ int weights[3];
__device__ int initial = 1000;
__device__ int weighted;

__global__ void weigh() { weighted = initial + weights[0] + 10 * weights[1] + 100 * weights[2]; }

static void symbols() {
  int values[3] = {1, 2, 3}, result = 0;
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(weights), values, sizeof values));
  weigh<<<1, 1>>>();
  CHECK(hipMemcpyFromSymbol(&result, HIP_SYMBOL(weighted), sizeof result));
  EXPECT(result == 1321);
}

static std::vector<char> pattern(size_t size) {
  std::vector<char> bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = i * 7 + i / 251;
  return bytes;
}

// Each goes up, across and down, from pageable memory and from pinned.
static void shaped_copies() {
  const size_t width = 52, height = 9, depth = 5, size = width * height * depth;
  const hipExtent extent{width, height, depth};
  std::vector<char> expected = pattern(size), pageable(size);
  char* locked;
  CHECK(hipHostMalloc(&locked, size));
  hipPitchedPtr first, second;
  CHECK(hipMalloc3D(&first, extent));
  CHECK(hipMalloc3D(&second, extent));
  for (char* host : {pageable.data(), locked}) {
    for (bool is_3d : {false, true}) {
      auto copy = [&](hipPitchedPtr to, hipPitchedPtr from, hipMemcpyKind kind) {
        hipMemcpy3DParms shape{};
        shape.srcPtr = from, shape.dstPtr = to, shape.extent = extent, shape.kind = kind;
        CHECK(is_3d ? hipMemcpy3D(&shape)
                    : hipMemcpy2D(to.ptr, to.pitch, from.ptr, from.pitch, width, height * depth, kind));
      };
      CHECK(hipMemset3D(first, 0, extent));
      CHECK(hipMemset3D(second, 0, extent));
      memcpy(host, expected.data(), size);
      copy(first, {host, width, width, height}, hipMemcpyHostToDevice);
      copy(second, first, hipMemcpyDeviceToDevice);
      memset(host, 0, size);
      copy({host, width, width, height}, second, hipMemcpyDeviceToHost);
      EXPECT(memcmp(host, expected.data(), size) == 0);
    }
  }
}

// Every alignment, up to the last byte of the buffer.
static void memsets() {
  const size_t size = 1003;
  char* buffer = on_device<char>(size);
  std::vector<char> expected(size);
  for (size_t offset = 0; offset < 18; ++offset) {
    CHECK(hipMemset(buffer + offset, offset + 1, size - offset));
    memset(&expected[offset], offset + 1, size - offset);
  }
  CHECK(hipMemsetD16(buffer + 102, 0x2121, 33));
  memset(&expected[102], 0x21, 66);
  CHECK(hipMemsetD32(buffer + 204, 0x32323232, 17));
  memset(&expected[204], 0x32, 68);
  CHECK(hipMemset2D(buffer + 500, 100, 0x43, 3, 6));
  for (int row = 0; row < 6; ++row) memset(&expected[500 + 100 * row], 0x43, 3);
  EXPECT(download(buffer, size) == expected);
}

static void copy_through(size_t size, size_t offset) {
  char *first = on_device<char>(size + offset), *second = on_device<char>(size);
  std::vector<char> expected = pattern(size);
  CHECK(hipMemcpy(first + offset, expected.data(), size, hipMemcpyHostToDevice));
  CHECK(hipMemcpy(second, first + offset, size, hipMemcpyDeviceToDevice));
  EXPECT(download(second, size) == expected);
  CHECK(hipFree(first));
  CHECK(hipFree(second));
}

static void small_copies() {
  for (size_t size : {1, 3, 17, 255, 4097, 65539})
    for (size_t offset : {0, 1, 4}) copy_through(size, offset);
}

// From this size on, the runtime pins the program's memory and does not stage it.
static void large_copies() { copy_through((130 << 20) + 5, 0); }

#ifndef WITHOUT_HIPRTC
// The second module may be loaded where the first was.
static void compiled_at_run_time() {
  int* buffer = on_device<int>(N);
  for (int first : {11, 22}) {
    const char* source = "extern \"C\" __global__ void made(int* out) { out[threadIdx.x] = FIRST + threadIdx.x; }";
    std::string define = "-DFIRST=" + std::to_string(first);
    const char* option = define.c_str();
    hiprtcProgram compiled;
    size_t size;
    EXPECT(hiprtcCreateProgram(&compiled, source, "made.hip", 0, nullptr, nullptr) == HIPRTC_SUCCESS);
    EXPECT(hiprtcCompileProgram(compiled, 1, &option) == HIPRTC_SUCCESS);
    EXPECT(hiprtcGetCodeSize(compiled, &size) == HIPRTC_SUCCESS);
    std::vector<char> code(size);
    EXPECT(hiprtcGetCode(compiled, code.data()) == HIPRTC_SUCCESS);
    hipModule_t module;
    hipFunction_t function;
    void* arguments[] = {&buffer};
    CHECK(hipModuleLoadData(&module, code.data()));
    CHECK(hipModuleGetFunction(&function, module, "made"));
    CHECK(hipModuleLaunchKernel(function, 1, 1, 1, N, 1, 1, 0, nullptr, arguments, nullptr));
    EXPECT(holds_count(buffer, first));
    CHECK(hipModuleUnload(module));
  }
}
#endif

__global__ void greet(double value) {
  if (threadIdx.x == 65) printf("%s from %d: %.2f\n", "hello", threadIdx.x, value);
}

static void device_printf() {
  FILE* kept = tmpfile();
  int original = dup(STDOUT_FILENO);
  dup2(fileno(kept), STDOUT_FILENO);
  greet<<<1, 128>>>(2.5);
  CHECK(hipDeviceSynchronize());
  fflush(stdout);
  dup2(original, STDOUT_FILENO);
  char text[64] = {};
  EXPECT(pread(fileno(kept), text, sizeof text - 1, 0) > 0);
  EXPECT(strcmp(text, "hello from 65: 2.50\n") == 0);
}

// Small blocks come from the device's own heap, and large ones from the host.
__global__ void sum_on_heap(int* out) {
  int count = threadIdx.x == 0 ? 10000 : 10 + threadIdx.x;
  auto block = static_cast<volatile int*>(malloc(count * sizeof(int)));
  block[0] = 9, block[count - 1] = threadIdx.x;
  out[threadIdx.x] = block[0] + block[count - 1];
  free(const_cast<int*>(block));
}

static void device_malloc() {
  int* buffer = on_device<int>(96);
  sum_on_heap<<<1, 96>>>(buffer);
  EXPECT(counts_from(download(buffer, 96).data(), 9, 96));
}

__global__ void use_scratch(int* out, int stride) {
  volatile int own[N];
  for (int i = 0; i < N; ++i) own[i * stride % N] = i;
  out[threadIdx.x] = own[threadIdx.x * stride % N];
}

static void scratch() {
  int* buffer = on_device<int>(128);
  use_scratch<<<1, 128>>>(buffer, 2);
  EXPECT(counts_from(download(buffer, 128).data(), 0, 128));
}

__global__ void reverse_across_groups(int* out, int* between) {
  auto grid = cooperative_groups::this_grid();
  int i = grid.thread_rank(), last = grid.size() - 1;
  between[i] = last - i;
  grid.sync();
  out[i] = between[last - i];
}

static void cooperative() {
  int *out = on_device<int>(1024), *between = on_device<int>(1024);
  void* arguments[] = {&out, &between};
  CHECK(hipLaunchCooperativeKernel(reverse_across_groups, 8, 128, arguments, 0, nullptr));
  EXPECT(counts_from(download(out, 1024).data(), 0, 1024));
}

struct Mailbox {
  int has_started, may_go;
  int* buffer;
};

__global__ void wait_for_host(Mailbox* box) {
  __hip_atomic_store(&box->has_started, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  while (!__hip_atomic_load(&box->may_go, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
  box->buffer[threadIdx.x] = threadIdx.x;
}

// The kernel ends up writing a buffer that did not exist when it started.
static void host_flag() {
  Mailbox* box;
  CHECK(hipHostMalloc(&box, sizeof *box, hipHostMallocCoherent));
  *box = {};
  wait_for_host<<<1, N, 0, new_stream()>>>(box);
  while (!__atomic_load_n(&box->has_started, __ATOMIC_ACQUIRE)) usleep(1000);
  for (int i = 0; i < 8; ++i) box->buffer = on_device<int>(1 << 20);
  __atomic_store_n(&box->may_go, 1, __ATOMIC_RELEASE);
  CHECK(hipDeviceSynchronize());
  EXPECT(holds_count(box->buffer, 0));
}

static void two_gpus() {
  int can_reach = 0, *first = on_device<int>(N);
  start_count(first, 0);
  CHECK(hipDeviceSynchronize());
  CHECK(hipSetDevice(1));
  int* second = on_device<int>(N);
  CHECK(hipMemcpyPeer(second, 1, first, 0, BYTES));
  EXPECT(holds_count(second, 0));
  CHECK(hipDeviceCanAccessPeer(&can_reach, 1, 0));
  EXPECT(can_reach);
  CHECK(hipDeviceEnablePeerAccess(0, 0));
  start_add(first, second, 8);
  CHECK(hipDeviceSynchronize());
  CHECK(hipSetDevice(0));
  EXPECT(holds_count(first, 8));
}

static void threads() {
  std::vector<std::thread> all;
  for (int id = 0; id < 4; ++id)
    all.emplace_back([id] {
      hipStream_t stream = new_stream();
      for (int step = 0; step < 20; ++step) {
        int *buffer, result[N];
        CHECK(step % 2 ? hipMalloc(&buffer, BYTES) : hipMallocAsync(&buffer, BYTES, stream));
        start_count(buffer, id * step, stream);
        CHECK(hipMemcpyAsync(result, buffer, BYTES, hipMemcpyDeviceToHost, stream));
        CHECK(step % 2 ? hipFree(buffer) : hipFreeAsync(buffer, stream));
        CHECK(hipStreamSynchronize(stream));
        EXPECT(counts_from(result, id * step));
      }
      CHECK(hipStreamDestroy(stream));
    });
  for (std::thread& thread : all) thread.join();
}

static void in_child(void (*run)()) {
  pid_t child = fork();
  if (child == 0) run(), _exit(0);
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// It must be the first scenario of its process: HIP cannot be used in a child once it has started.
static void fork_before_start() {
  in_child(launch);
  launch();
}

static void fork_after_start() {
  int* buffer = on_device<int>(N);
  start_count(buffer, 0);
  in_child([] { EXPECT(access("/dev/kfd", R_OK) == 0); });
  in_child([] { EXPECT(execl(program, program, "launch", nullptr) == 0); });
  start_add(buffer, buffer, 1);
  EXPECT(holds_count(buffer, 1));
}

int main(int, char** arguments) {
  program = arguments[0];
  return run_scenarios(arguments, {
    {"fork-before-start", fork_before_start},
    {"fork-after-start", fork_after_start},
    {"launch", launch},
    {"streams", streams},
    {"events", events},
    {"graphs", graphs},
    {"pinned", pinned},
    {"registered", registered},
    {"managed", managed},
    {"pooled", pooled},
    {"pooled-graph", pooled_graph},
    {"virtual-memory", virtual_memory},
    {"symbols", symbols},
    {"shaped-copies", shaped_copies},
    {"memsets", memsets},
    {"small-copies", small_copies},
    {"large-copies", large_copies},
#ifndef WITHOUT_HIPRTC
    {"hiprtc", compiled_at_run_time},
#endif
    {"printf", device_printf},
    {"device-malloc", device_malloc},
    {"scratch", scratch},
    {"cooperative", cooperative},
    {"host-flag", host_flag},
    {"two-gpus", two_gpus},
    {"threads", threads},
  });
}
