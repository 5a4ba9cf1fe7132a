/* Times one kernel of ./kernels.cl on an OpenCL platform.
 *
 *     opencl_host PLATFORM KERNEL LAUNCHES GRID_X GRID_Y GROUP_X GROUP_Y ARGUMENT...
 *
 * An argument is a 32-bit number, or @FILE for a buffer. The first is the output. For each launch
 * this writes its CPU time in nanoseconds (8 bytes), then the output, to standard output. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition " failed\n", stderr), exit(1)))
#define CL(call) REQUIRE((call) == CL_SUCCESS)

enum { PLATFORM = 1, KERNEL, LAUNCHES, GRID_X, GRID_Y, GROUP_X, GROUP_Y, ARGUMENTS };

struct file {
    char *bytes;
    size_t size;
};

static struct file read_file(const char *path) {
    FILE *stream = fopen(path, "rb");
    REQUIRE(stream && fseek(stream, 0, SEEK_END) == 0);
    struct file file = {.size = ftell(stream)};
    file.bytes = malloc(file.size);
    rewind(stream);
    REQUIRE(fread(file.bytes, 1, file.size, stream) == file.size);
    fclose(stream);
    return file;
}

static uint64_t cpu_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static cl_device_id find_device(const char *wanted) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256];
        cl_device_id device;
        CL(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (strcmp(name, wanted) == 0) {
            CL(clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
            return device;
        }
    }
    fprintf(stderr, "there is no OpenCL platform named %s\n", wanted);
    exit(1);
}

static cl_kernel build_kernel(cl_context context, const char *name) {
    struct file source = read_file("kernels.cl");
    cl_program program =
        clCreateProgramWithSource(context, 1, (const char **)&source.bytes, &source.size, NULL);
    CL(clBuildProgram(program, 0, NULL, "-cl-std=CL1.2 -I .", NULL, NULL));
    return clCreateKernel(program, name, NULL);
}

static cl_mem set_buffer(cl_context context, cl_kernel kernel, int index, struct file file) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, file.size, file.bytes, NULL);
    CL(clSetKernelArg(kernel, index, sizeof buffer, &buffer));
    return buffer;
}

int main(int argc, char **argv) {
    REQUIRE(argc > ARGUMENTS);
    cl_device_id device = find_device(argv[PLATFORM]);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel kernel = build_kernel(context, argv[KERNEL]);

    struct file initial = read_file(argv[ARGUMENTS] + 1);
    cl_mem output = set_buffer(context, kernel, 0, initial);
    for (int index = 1; ARGUMENTS + index < argc; index++) {
        const char *argument = argv[ARGUMENTS + index];
        if (argument[0] == '@') {
            set_buffer(context, kernel, index, read_file(argument + 1));
        } else {
            uint32_t word = strtoul(argument, NULL, 10);
            CL(clSetKernelArg(kernel, index, sizeof word, &word));
        }
    }

    size_t grid[] = {atol(argv[GRID_X]), atol(argv[GRID_Y])};
    size_t group[] = {atol(argv[GROUP_X]), atol(argv[GROUP_Y])};
    char *result = malloc(initial.size);
    for (int launch = 0; launch < atoi(argv[LAUNCHES]); launch++) {
        CL(clEnqueueWriteBuffer(queue, output, CL_TRUE, 0, initial.size, initial.bytes, 0, NULL, NULL));
        uint64_t start = cpu_nanoseconds();
        CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, grid, group, 0, NULL, NULL));
        CL(clFinish(queue));
        uint64_t spent = cpu_nanoseconds() - start;
        CL(clEnqueueReadBuffer(queue, output, CL_TRUE, 0, initial.size, result, 0, NULL, NULL));
        fwrite(&spent, sizeof spent, 1, stdout);
        fwrite(result, 1, initial.size, stdout);
    }
    return 0;
}
