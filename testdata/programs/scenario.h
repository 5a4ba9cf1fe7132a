// What the programs share: checks, and a main that runs the scenarios named on its command line.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <vector>

// A failed check exits with 3, which is neither a finding nor an error of wavetrap's.
#define EXPECT(condition)                                                    \
  do {                                                                       \
    if (!(condition)) {                                                      \
      fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
      exit(3);                                                               \
    }                                                                        \
  } while (0)

#define CHECK(...)                                                                    \
  do {                                                                                \
    hipError_t error = (__VA_ARGS__);                                                 \
    if (error != hipSuccess) {                                                        \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, hipGetErrorName(error));     \
      exit(3);                                                                        \
    }                                                                                 \
  } while (0)

template <typename T>
T* on_device(size_t count) {
  T* buffer;
  CHECK(hipMalloc(&buffer, count * sizeof(T)));
  return buffer;
}

template <typename T>
std::vector<T> download(const T* buffer, size_t count) {
  std::vector<T> values(count);
  CHECK(hipMemcpy(values.data(), buffer, count * sizeof(T), hipMemcpyDefault));
  return values;
}

struct Scenario {
  const char* name;
  void (*run)();
};

// Prints "NAME: ok" after each scenario. The argument `list` prints the names.
inline int run_scenarios(char** arguments, std::initializer_list<Scenario> scenarios) {
  EXPECT(arguments[1]);
  for (char** name = arguments + 1; *name; ++name) {
    bool is_list = strcmp(*name, "list") == 0, is_known = is_list;
    for (const Scenario& scenario : scenarios) {
      if (is_list) puts(scenario.name);
      if (strcmp(*name, scenario.name) != 0) continue;
      is_known = true;
      scenario.run();
      printf("%s: ok\n", *name);
      fflush(stdout);
    }
    EXPECT(is_known);
  }
  return 0;
}
