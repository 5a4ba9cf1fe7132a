// Kernels with bugs, and correct ones that look like them. A test finds its line by the comment.
#include <hip/hip_runtime.h>

#define KERNEL extern "C" __global__ void
#define ID int(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL copy(int shift, const int *from, int *to) {
  int value = from[ID + shift];  // copy reads
  to[ID] = value;  // copy writes
}

struct __attribute__((packed)) View { char tag; int *data; };

KERNEL through_struct(int *unused, View view) {
  view.data[ID] = 1;  // through a struct
}

KERNEL through_table(int **table, int *other) {
  table[blockIdx.x][threadIdx.x] = 1;  // through a table
}

KERNEL histogram(const int *keys, int *bins) {
  atomicAdd(&bins[keys[ID]], 1);  // histogram
}

__device__ __noinline__ void poke(int *at) {
  *at = 1;  // in a callee
}

KERNEL calls(int *data) { poke(data + ID); }

__device__ const int primes[4] = {2, 3, 5, 7};

KERNEL leak_constant(const int **out) { *out = primes; }

KERNEL overrun_lds(int *out, int shift) {
  __shared__ int tile[64];
  tile[threadIdx.x + shift] = 1;  // LDS
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

KERNEL overrun_scratch(int *out, int index) {
  volatile int own[100];
  own[threadIdx.x == 5 ? index : 0] = 1;  // scratch
  out[threadIdx.x] = own[0];
}

KERNEL spin(volatile int *flag) {
  while (!*flag) {}  // spin
}

KERNEL trap() {
  if (ID == 70) __builtin_trap();  // trap
}

KERNEL check(const int *values) {
  assert(values[ID] >= 0);  // first assertion
  assert(values[ID] < 100);  // second assertion
}

KERNEL sum_backwards(const int *begin, const int *end, int *out) {
  int sum = 0;
  while (end != begin) sum += *--end;
  *out = sum;
}

struct alignas(16) Triple { int a, b, c; };

KERNEL sum_triple(const Triple *__restrict__ triple, int *__restrict__ out, int x, int y, int z) {
  *out = triple->a + triple->b + triple->c + x + y + z;
}
