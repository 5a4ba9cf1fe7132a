// Programs with one planted bug each. The line that does the wrong is marked with the bug's name.
// Only `peer` needs a second GPU.
#include "scenario.h"

#include <cassert>

constexpr int SIZE = 1001;

__global__ void write_at(int index, char* buffer) {
  buffer[index] = 1;  // bug: overrun overrun-pinned overrun-pooled underrun null wild peer
}

__global__ void read_first(char* out, const char* in) {
  *out = *in;  // bug: use-after-free use-after-reuse use-after-free-async
}

__global__ void insist(int value) {
  assert(value == 42);  // bug: assert
}

__global__ void spin(volatile int* flag) {
  while (*flag == 0) {}  // bug: hang
}

// The last byte is the program's to write, and the one at `index` is not.
static void write_twice(char* buffer, int index) {
  write_at<<<1, 1>>>(SIZE - 1, buffer);
  write_at<<<1, 1>>>(index, buffer);
  CHECK(hipDeviceSynchronize());
}

static void read_stale(char* out, const char* stale) {
  read_first<<<1, 1>>>(out, stale);
  CHECK(hipDeviceSynchronize());
}

static void overrun() { write_twice(on_device<char>(SIZE), SIZE); }

static void overrun_pinned() {
  char* buffer;
  CHECK(hipHostMalloc(&buffer, SIZE));
  write_twice(buffer, SIZE);
}

static void overrun_pooled() {
  char* buffer;
  CHECK(hipMallocAsync(&buffer, SIZE, nullptr));
  write_twice(buffer, SIZE);
}

// The buffer before it keeps the address on a mapped page.
static void underrun() {
  on_device<char>(SIZE);
  write_twice(on_device<char>(SIZE), -1);
}

static void use_after_free() {
  char *out = on_device<char>(1), *stale = on_device<char>(SIZE);
  CHECK(hipFree(stale));
  read_stale(out, stale);
}

static void use_after_reuse() {
  char* stale = on_device<char>(SIZE);
  CHECK(hipFree(stale));
  read_stale(on_device<char>(SIZE), stale);
}

static void use_after_free_async() {
  char *out = on_device<char>(1), *stale;
  CHECK(hipMallocAsync(&stale, SIZE, nullptr));
  read_first<<<1, 1>>>(out, stale);
  CHECK(hipFreeAsync(stale, nullptr));
  read_stale(out, stale);
}

static void write_through(char* pointer) {
  write_at<<<1, 1>>>(8, pointer);
  CHECK(hipDeviceSynchronize());
}

static void null_pointer() { write_through(nullptr); }

static void wild_pointer() { write_through(reinterpret_cast<char*>(0x1234'5678'9000)); }

static void peer() {
  char* foreign = on_device<char>(SIZE);
  CHECK(hipSetDevice(1));
  write_through(foreign);
}

static void failed_assert() {
  insist<<<1, 1>>>(41);
  CHECK(hipDeviceSynchronize());
}

static void hang() {
  int* flag = on_device<int>(1);
  CHECK(hipMemset(flag, 0, sizeof *flag));
  spin<<<1, 1>>>(flag);
  CHECK(hipDeviceSynchronize());
}

int main(int, char** arguments) {
  return run_scenarios(arguments, {
    {"overrun", overrun},
    {"overrun-pinned", overrun_pinned},
    {"overrun-pooled", overrun_pooled},
    {"underrun", underrun},
    {"use-after-free", use_after_free},
    {"use-after-reuse", use_after_reuse},
    {"use-after-free-async", use_after_free_async},
    {"null", null_pointer},
    {"wild", wild_pointer},
    {"peer", peer},
    {"assert", failed_assert},
    {"hang", hang},
  });
}
