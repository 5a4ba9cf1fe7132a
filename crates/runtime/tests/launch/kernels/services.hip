// Correct kernels that need something of the runtime.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>

#define KERNEL extern "C" __global__ void

extern "C" __device__ size_t __ockl_get_global_id(unsigned), __ockl_get_global_size(unsigned);
extern "C" __device__ unsigned __ockl_get_work_dim();

KERNEL shape(unsigned *out) {
  unsigned x = __ockl_get_global_id(0), y = __ockl_get_global_id(1), z = __ockl_get_global_id(2);
  unsigned *mine = out + 4 * (x + __ockl_get_global_size(0) * (y + __ockl_get_global_size(1) * z));
  mine[0] = blockIdx.x | blockIdx.y << 8 | blockIdx.z << 16;
  mine[1] = __ockl_get_local_size(0) | __ockl_get_local_size(1) << 8 | __ockl_get_local_size(2) << 16;
  mine[2] = __ockl_get_num_groups(0) | __ockl_get_num_groups(1) << 8 | __ockl_get_num_groups(2) << 16;
  mine[3] = __ockl_get_work_dim();
}

struct Mixed { char tag; double scale; short offset; };

KERNEL mixed_arguments(char a, int *out, short b, Mixed mixed, int c) {
  *out = a + b + mixed.tag + int(mixed.scale) + mixed.offset + c;
}

KERNEL reverse_through_lds(int *data) {
  __shared__ int bias[3];
  extern __shared__ int rest[];
  if (threadIdx.x < 3) bias[threadIdx.x] = 1000 * threadIdx.x;
  rest[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = rest[blockDim.x - 1 - threadIdx.x] + bias[threadIdx.x % 3];
}

__device__ __noinline__ int load(const int *anywhere) { return *anywhere; }

KERNEL generic_pointers(int *data) {
  __shared__ int shared;
  int own = 20 + threadIdx.x;
  shared = 300;
  __syncthreads();
  data[threadIdx.x] = load(threadIdx.x == 0 ? &shared : threadIdx.x == 1 ? &own : data + 3);
}

__device__ int counter = 5;
__device__ int *counter_pointer = &counter;
__device__ int zeroed[2000];
__constant__ int weights[3] = {10, 20, 30};
__managed__ int managed_value = 4000;

KERNEL use_variables(int *out, int index) {
  *out = ++*counter_pointer + zeroed[1997 + index]++ + weights[index] + managed_value;
}

__device__ int twice(int x) { return 2 * x; }
__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ int (*functions[])(int) = {twice, fibonacci};

KERNEL call_through_table(int *out) { out[threadIdx.x] = functions[threadIdx.x % 2](threadIdx.x); }

KERNEL rotate_groups(int *data, int *valid) {
  auto grid = cooperative_groups::this_grid();
  *valid = grid.is_valid();
  if (!grid.is_valid()) return;
  for (int round = 0; round < 3; round++) {
    int next = data[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    data[grid.thread_rank()] = next;
    grid.sync();
  }
}

KERNEL miss_the_barrier() {
  if (blockIdx.x != 1) cooperative_groups::this_grid().sync();
}

KERNEL wait_and_print(int *flag, int name) {
  printf("%d waits\n", name);
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {}
  printf("%d saw %d\n", name, *flag);
}

KERNEL set_flag(int *flag, int value) { __atomic_store_n(flag, value, __ATOMIC_RELEASE); }

KERNEL allocate(int **blocks, unsigned long bytes) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int *block = blocks[id] = (int *)malloc(bytes);
  if (block) block[0] = block[bytes / 4 - 1] = id;
}

KERNEL release(int **blocks, int bytes, int *sums) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  sums[id] = blocks[id][0] + blocks[id][bytes / 4 - 1];
  free(blocks[id]);
}

extern "C" __device__ unsigned long __ockl_call_host_function(unsigned long, unsigned long,
    unsigned long, unsigned long, unsigned long, unsigned long, unsigned long, unsigned long);

KERNEL call_host() { __ockl_call_host_function(1, 2, 3, 4, 5, 6, 7, 8); }

extern "C" __constant__ const int __oclc_ABI_version;

KERNEL use_default_queue(int *out) {
  int index = __oclc_ABI_version < 500 ? 4 : 13;
  *out = *((int **)__builtin_amdgcn_implicitarg_ptr())[index];
}
