// Kernels for the replay's tests. BONUS makes variants that differ under one name.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>

#ifndef BONUS
#define BONUS 0
#endif
#define KERNEL extern "C" __global__ void

static __device__ int id() { return blockIdx.x * blockDim.x + threadIdx.x; }

static __device__ int peek(int* flag) {
  return __hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

static __device__ void poke(int* flag, int value) {
  __hip_atomic_store(flag, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

__device__ int counter = 10;
__device__ int weights[4] = {1, 2, 3, 4};

KERNEL iota(int* out, long first) { out[id()] = first + id() + BONUS; }

KERNEL add(int* values, long amount) { values[id()] += amount; }

KERNEL times(int* values, long factor) { values[id()] *= factor; }

KERNEL gather(int* out, const int* table, const int* ids) { out[id()] = table[ids[id()]]; }

KERNEL keep_zeros(int* out, const int* values) {
  if (values[id()] == 0) out[id()] = 1;
}

// Only the first lane replaces the index that it loaded.
KERNEL pick(int* out, const int* ids) {
  int index = ids[id()];
  if (threadIdx.x == 0) asm volatile("v_mov_b32 %0, -1" : "+v"(index));
  out[index] = 1;
}

KERNEL indirect(int** pointers, long value) { pointers[0][id()] = value; }

KERNEL count_groups(int* out) {
  if (id() == 0) *out = gridDim.x;
}

KERNEL count(int* out) { *out = ++counter; }

KERNEL weigh(int* out) { out[id()] = 10 * weights[id()]; }

KERNEL exponential(float* values) { values[id()] = __expf(values[id()]); }

KERNEL quantize(int* out, const float* values) { out[id()] = __expf(values[id()]); }

KERNEL take_tickets(int* next, int* tickets) { tickets[id()] = atomicAdd(next, 1); }

KERNEL await(int* flag, int* out) {
  int value;
  while ((value = peek(flag)) == 0) {}
  *out = value;
}

// Two of these, on two streams, count up by turns.
KERNEL rally(int* ball, long first, long last) {
  for (int turn = first; turn <= last; turn += 2) {
    while (peek(ball) != turn) {}
    poke(ball, turn + 1);
  }
}

KERNEL rotate(int* values) {
  auto grid = cooperative_groups::this_grid();
  int next = values[(id() + blockDim.x) % grid.size()];
  grid.sync();
  values[id()] = next;
}

KERNEL greet(long number) { printf("hello %ld\n", number); }

KERNEL insist(const int* values) { assert(values[id()] != 0); }

KERNEL use_missing_instruction(int* out) {
  *out = 1;
  asm volatile("ds_gws_sema_v gds");
}
