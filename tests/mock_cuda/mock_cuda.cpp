#include "mock_cuda.h"

#include <bit>
#include <cstring>
#include <deque>

#include <dlfcn.h>

namespace fusescope::testing {

MockCuda& mockCuda() {
  static MockCuda state;
  return state;
}

std::string mockCudaPath() {
  Dl_info library{};
  dladdr(&mockCuda(), &library);
  return library.dli_fname;
}

namespace {

using Address = std::uint64_t;

enum Result : std::uint16_t {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidContext = 201,
  kInvalidPtx = 218,
  kNotFound = 500,
  kIllegalAddress = 700
};

struct Function {
  std::string name, declaration;
};

std::map<Address, std::vector<std::byte>> memory;
std::deque<std::string> modules;
std::deque<Function> functions;
thread_local void* currentContext = nullptr;

// What the call must give if that is not 0. `held` is what it takes or gives back when it succeeds.
int enter(const char* function, int held = 0, bool needsContext = true) {
  MockCuda& mock = mockCuda();
  ++mock.calls[function];
  if (mock.failing == function) return mock.failure;
  if (needsContext && currentContext == nullptr) return kInvalidContext;
  mock.held += held;
  return 0;
}

bool isAllocated(Address start, std::size_t bytes) {
  const auto after = memory.upper_bound(start);
  return after != memory.begin() && start + bytes <= std::prev(after)->first + std::prev(after)->second.size();
}

int transfer(const char* function, void* to, const void* from, std::size_t bytes, bool allocated) {
  if (const int code = enter(function); code != 0) return code;
  if (!allocated) return kInvalidValue;
  std::memcpy(to, from, bytes);
  return 0;
}

struct Matrix {
  const void* start;
  bool transposed;
  int leading;
  long long batchStride;

  template <class Real>
  Real& at(int batch, int row, int column) const {
    return static_cast<Real*>(
        const_cast<void*>(start))[batch * batchStride + (transposed ? row * leading + column : column * leading + row)];
  }
};

template <class Real>
void multiply(const Matrix& a, const Matrix& b, const Matrix& c, int m, int n, int k, int batches, const void* alpha,
              const void* beta) {
  for (int cell = 0; cell < batches * m * n; ++cell) {
    const int batch = cell / (m * n);
    const int row = cell / n % m;
    const int column = cell % n;
    Real sum = 0;
    for (int i = 0; i < k; ++i) sum += a.at<Real>(batch, row, i) * b.at<Real>(batch, i, column);
    const Real keep = *static_cast<const Real*>(beta);
    Real& result = c.at<Real>(batch, row, column);
    result = *static_cast<const Real*>(alpha) * sum + (keep == 0 ? 0 : keep * result);
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int cuInit(unsigned /*flags*/) { return mockCuda().devices == 0 ? kNoDevice : enter(__func__, 0, false); }

int cuGetErrorName(int code, const char** name) {
  static const std::map<int, const char*> names = {{kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                   {kNoDevice, "CUDA_ERROR_NO_DEVICE"},
                                                   {kInvalidPtx, "CUDA_ERROR_INVALID_PTX"},
                                                   {kIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"}};
  *name = names.contains(code) ? names.at(code) : nullptr;
  return *name != nullptr ? 0 : kInvalidValue;
}

int cuGetErrorString(int /*code*/, const char** meaning) {
  *meaning = "as the mock was told";
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = mockCuda().devices;
  return enter(__func__, 0, false);
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return enter(__func__, 0, false);
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  if (attribute != 75 && attribute != 76) return kInvalidValue;
  *value = attribute == 75 ? mockCuda().architecture / 10 : mockCuda().architecture % 10;
  return enter(__func__, 0, false);
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  const int code = enter(__func__, 1, false);
  if (code == 0) *context = &memory;
  return code;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) {
  currentContext = nullptr;
  return enter(__func__, -1, false);
}

int cuCtxSetCurrent(void* context) {
  currentContext = context;
  return enter(__func__);
}

int cuCtxSynchronize() { return enter(__func__); }

int cuMemAlloc_v2(Address* address, std::size_t bytes) {
  if (const int code = bytes == 0 ? kInvalidValue : enter(__func__, 1); code != 0) return code;
  std::vector<std::byte> allocation(bytes, std::byte{0xff});
  *address = std::bit_cast<Address>(allocation.data());
  memory[*address] = std::move(allocation);
  return 0;
}

int cuMemFree_v2(Address address) { return memory.erase(address) == 1 ? enter(__func__, -1) : kInvalidValue; }

int cuMemcpyHtoD_v2(Address to, const void* from, std::size_t bytes) {
  return transfer(__func__, std::bit_cast<void*>(to), from, bytes, isAllocated(to, bytes));
}

int cuMemcpyDtoH_v2(void* to, Address from, std::size_t bytes) {
  return transfer(__func__, to, std::bit_cast<void*>(from), bytes, isAllocated(from, bytes));
}

int cuModuleLoadDataEx(void** module, const void* image, unsigned count, const int* options, void** values) {
  if (const int code = enter(__func__, 1); code != 0) {
    if (count == 2 && options[0] == 5 && options[1] == 6)
      std::strncpy(static_cast<char*>(values[0]), "the mock's log", std::bit_cast<std::size_t>(values[1]));
    return code;
  }
  *module = &modules.emplace_back(static_cast<const char*>(image));
  mockCuda().loadedPtx.push_back(modules.back());
  return 0;
}

int cuModuleUnload(void* /*module*/) { return enter(__func__, -1); }

int cuModuleGetFunction(void** function, void* module, const char* name) {
  const std::string& ptx = *static_cast<std::string*>(module);
  const std::size_t start = ptx.find(std::string(".entry ") + name + "(");
  if (start == std::string::npos) return kNotFound;
  *function = &functions.emplace_back(Function{name, ptx.substr(start, ptx.find('{', start) - start)});
  return enter(__func__);
}

int cuLaunchKernel(void* handle, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
                   unsigned blockZ, unsigned sharedBytes, void* stream, void** parameters, void** extra) {
  if (const int code = enter(__func__); code != 0) return code;
  const auto& [name, declaration] = *static_cast<Function*>(handle);
  const bool plain = gridY * gridZ * blockY * blockZ == 1 && sharedBytes == 0 && stream == nullptr && extra == nullptr;
  if (!plain || gridX == 0 || declaration.find(".reqntid " + std::to_string(blockX) + "\n") == std::string::npos)
    return kInvalidValue;
  std::vector<Address> arguments;
  for (std::size_t at = declaration.find(".param"); at != std::string::npos; at = declaration.find(".param", at + 1)) {
    arguments.push_back(*static_cast<Address*>(*parameters++));
    if (!isAllocated(arguments.back(), 1)) return kIllegalAddress;
  }
  if (mockCuda().onLaunch) mockCuda().onLaunch(name, gridX, arguments);
  return 0;
}

int cuEventCreate(void** event, unsigned /*flags*/) {
  const int code = enter(__func__, 1);
  if (code == 0) *event = &modules;
  return code;
}

int cuEventDestroy_v2(void* /*event*/) { return enter(__func__, -1); }
int cuEventRecord(void* /*event*/, void* /*stream*/) { return enter(__func__); }
int cuEventSynchronize(void* /*event*/) { return enter(__func__); }

int cuEventElapsedTime(float* milliseconds, void* /*start*/, void* /*end*/) {
  *milliseconds = kMockMilliseconds;
  return enter(__func__);
}

int cublasCreate_v2(void** handle) {
  *handle = &functions;
  return enter(__func__, 1);
}

int cublasDestroy_v2(void* /*handle*/) { return enter(__func__, -1); }

// For f32 and f64.
int cublasGemmStridedBatchedEx(void* /*handle*/, int transposeA, int transposeB, int m, int n, int k, const void* alpha,
                               const void* a, int typeA, int leadingA, long long strideA, const void* b, int typeB,
                               int leadingB, long long strideB, const void* beta, void* c, int typeC, int leadingC,
                               long long strideC, int batches, int computeType, int algorithm) {
  constexpr int kBadValue = 7;
  if (const int code = enter(__func__); code != 0) return code;
  if (leadingA < (transposeA != 0 ? k : m) || leadingB < (transposeB != 0 ? n : k) || leadingC < m || algorithm != -1)
    return kBadValue;
  if (typeA > 1 || typeB != typeA || typeC != typeA || computeType != (typeA == 0 ? 68 : 70)) return kBadValue;
  (typeA == 0 ? multiply<float> : multiply<double>)({a, transposeA != 0, leadingA, strideA},
                                                    {b, transposeB != 0, leadingB, strideB},
                                                    {c, false, leadingC, strideC}, m, n, k, batches, alpha, beta);
  return 0;
}

int cuMemcpyDtoD_v2(Address to, Address from, std::size_t bytes) {
  return transfer(__func__, std::bit_cast<void*>(to), std::bit_cast<void*>(from), bytes,
                  isAllocated(to, bytes) && isAllocated(from, bytes));
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace fusescope::testing
