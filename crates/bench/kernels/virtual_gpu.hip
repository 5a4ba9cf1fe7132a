// Times what a program asks of a GPU besides kernels. Prints `name value` lines.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static void check(hipError_t status) {
  if (status == hipSuccess) return;
  fprintf(stderr, "%s\n", hipGetErrorString(status));
  exit(1);
}

template <class F> static double least_seconds(int rounds, F work) {
  double least = 1e9;
  for (int round = 0; round < rounds; round++) {
    auto start = std::chrono::steady_clock::now();
    work();
    least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return least;
}

__global__ void empty() {}

static void launch(int count) {
  for (int i = 0; i < count; i++) empty<<<1, 64>>>();
  check(hipDeviceSynchronize());
}

static void copies(const char* name, char* host, char* device, size_t size) {
  memset(host, 7, size);
  auto copy = [&](void* to, void* from) { check(hipMemcpy(to, from, size, hipMemcpyDefault)); };
  printf("%s_to_device %f\n", name, least_seconds(7, [&] { copy(device, host); }));
  memset(host, 0, size);
  printf("%s_from_device %f\n", name, least_seconds(7, [&] { copy(host, device); }));
  if (std::count(host, host + size, 7) != size) check(hipErrorUnknown);
}

int main(int, char** argv) {
  const size_t size = atol(argv[1]);
  const int launches = atoi(argv[2]);
  printf("init %f\n", least_seconds(1, [] { check(hipInit(0)); }));
  printf("first_launch %f\n", least_seconds(1, [] { launch(1); }));
  printf("queued %f\n", least_seconds(3, [&] { launch(launches); }));
  printf("synchronised %f\n", least_seconds(3, [&] {
    for (int i = 0; i < launches; i++) launch(1);
  }));

  char *device, *pinned;
  check(hipMalloc(&device, size));
  check(hipHostMalloc(&pinned, size));
  std::vector<char> pageable(size);
  copies("pinned", pinned, device, size);
  copies("pageable", pageable.data(), device, size);
  printf("memcpy %f\n", least_seconds(7, [&] { memcpy(pinned, pageable.data(), size); }));
}
