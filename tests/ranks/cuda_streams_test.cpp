// Operations among other work on streams.
#include <cuda.h>

#include <thread>

#include "base/shared_library.hpp"
#include "tests/ranks/cuda_cases.hpp"
#include "tools/support/busy.hpp"

namespace venturi::test::cuda_cases {

TEST_CASE("a call is ordered on its stream, with buffers from cudaMallocAsync", "[cuda]") {
  const World& world = World::shared();
  const auto inputs = world.inputs(type, count);
  const Buffer source(MemorySpace::device, inputs.at(world.rank));
  const Buffer result(MemorySpace::device, bytes);
  const Stream stream = make_stream();
  void* pooled = nullptr;
  VENTURI_CUDA(cudaMallocAsync(&pooled, bytes, stream.get()));
  VENTURI_CUDA(cudaMemsetAsync(pooled, 0, bytes, stream.get()));
  support::keep_busy(stream.get(), 0.05);
  copy_on(stream.get(), pooled, source.data());
  CHECK_OK(sum(world, pooled, pooled, stream.get()));
  copy_on(stream.get(), result.data(), pooled);
  VENTURI_CUDA(cudaFreeAsync(pooled, stream.get()));
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  CHECK(difference(result.read(), expected_sum(inputs)) == "");
}

TEST_CASE("buffers can come from the virtual-memory API", "[cuda]") {
  const World& world = World::shared();
  const struct {
    SharedLibrary library{"libcuda.so.1"};
    VENTURI_IMPORT(cuMemAddressFree);
    VENTURI_IMPORT(cuMemAddressReserve);
    VENTURI_IMPORT(cuMemCreate);
    VENTURI_IMPORT(cuMemMap);
    VENTURI_IMPORT(cuMemRelease);
    VENTURI_IMPORT(cuMemSetAccess);
    VENTURI_IMPORT(cuMemUnmap);
  } driver;
  constexpr size_t granule = 2 * mib;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory{};
  CUdeviceptr address{};
  VENTURI_CUDA(cudaSetDevice(0));
  REQUIRE(driver.cuMemCreate(&memory, granule, &properties, 0) == CUDA_SUCCESS);
  REQUIRE(driver.cuMemAddressReserve(&address, granule, 0, 0, 0) == CUDA_SUCCESS);
  REQUIRE(driver.cuMemMap(address, granule, 0, memory, 0) == CUDA_SUCCESS);
  REQUIRE(driver.cuMemSetAccess(address, granule, &access, 1) == CUDA_SUCCESS);

  auto* mapped = reinterpret_cast<u8*>(address);
  const auto inputs = world.inputs(type, count);
  const Buffer buffer(MemorySpace::device, inputs.at(world.rank));
  copy_on(nullptr, mapped, buffer.data());
  CHECK_OK(sum(world, mapped, mapped, nullptr));
  copy_on(nullptr, buffer.data(), mapped);
  CHECK(difference(buffer.read(), expected_sum(inputs)) == "");
  driver.cuMemUnmap(address, granule);
  driver.cuMemRelease(memory);
  driver.cuMemAddressFree(address, granule);
}

TEST_CASE("calls from two streams complete beside a long kernel, then cudaFree", "[cuda]") {
  const World& world = World::shared();
  const std::array inputs = {world.inputs(type, count, 1), world.inputs(type, count, 2)};
  const std::array buffers = {Buffer(MemorySpace::device, inputs[0].at(world.rank)),
                              Buffer(MemorySpace::device, inputs[1].at(world.rank))};
  const std::array streams = {make_stream(), make_stream(), make_stream()};
  auto freed_at_once = std::make_unique<Buffer>(MemorySpace::device, mib);
  support::keep_busy(streams[2].get(), 0.1);
  for (size_t i = 0; i < 2; ++i) {
    CHECK_OK(sum(world, buffers.at(i).data(), buffers.at(i).data(), streams.at(i).get()));
  }
  freed_at_once.reset();
  VENTURI_CUDA(cudaDeviceSynchronize());
  for (size_t i = 0; i < 2; ++i) {
    CHECK(difference(buffers.at(i).read(), expected_sum(inputs.at(i))) == "");
  }
}

TEST_CASE("one call can have a host and a device buffer", "[cuda]") {
  const World& world = World::shared();
  const MemorySpace host = GENERATE(MemorySpace::host, MemorySpace::pinned);
  const auto inputs = world.inputs(type, count);
  const bool reads_host = world.rank % 2 == 0;
  const Guarded input(reads_host ? host : MemorySpace::device, inputs.at(world.rank));
  const Guarded output(reads_host ? MemorySpace::device : host, Bytes(bytes));
  CHECK_OK(sum(world, input.data(), output.data(), nullptr));
  // With pinned memory the call does not wait.
  if (host == MemorySpace::pinned) VENTURI_CUDA(cudaStreamSynchronize(nullptr));
  CHECK(difference(output.read(), expected_sum(inputs)) == "");
}

TEST_CASE("a large send returns before the peer, behind a barrier, receives", "[cuda-async]") {
  const World& world = World::shared();
  const Bytes data = varied_data(type, 2 * mib, 1);
  const Buffer buffer(MemorySpace::device, world.rank == 0 ? data : Bytes(data.size()));
  if (world.rank == 0)
    CHECK_OK(venturiSend(buffer.data(), 2 * mib, venturiBfloat16, 1, world.comm, nullptr));
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank == 1)
    CHECK_OK(venturiRecv(buffer.data(), 2 * mib, venturiBfloat16, 0, world.comm, nullptr));
  if (world.rank < 2) CHECK(difference(buffer.read(), data) == "");
}

TEST_CASE("cudaFree and a kernel's first launch right after a call complete", "[cuda-async]") {
  const World& world = World::shared();
  const auto inputs = world.inputs(type, count);
  const Buffer buffer(MemorySpace::device, inputs.at(world.rank));
  auto freed = std::make_unique<Buffer>(MemorySpace::device, mib);
  const Stream stream = make_stream();
  // Late, so that the other ranks' kernels are still waiting when those ranks go on.
  if (world.rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  CHECK_OK(sum(world, buffer.data(), buffer.data(), stream.get()));
  launch_unused_kernel();
  freed.reset();
  VENTURI_CUDA(cudaDeviceSynchronize());
  CHECK(difference(buffer.read(), expected_sum(inputs)) == "");
}

TEST_CASE("two communicators on two streams complete beside a long kernel", "[cuda]") {
  const World second;
  const std::array<const World*, 2> worlds = {&World::shared(), &second};
  const auto inputs = second.inputs(type, count);
  const Buffer input(MemorySpace::device, inputs.at(second.rank));
  const Buffer outputs(MemorySpace::device, Bytes(2 * bytes));
  const std::array streams = {make_stream(), make_stream(), make_stream()};
  support::keep_busy(streams[2].get(), 0.1);
  for (size_t turn = 0; turn < 6; ++turn) {
    const size_t i = turn % 2;
    CHECK_OK(sum(*worlds.at(i), input.data(), outputs.data() + i * bytes, streams.at(i).get()));
  }
  VENTURI_CUDA(cudaDeviceSynchronize());
  for (size_t i = 0; i < 2; ++i)
    CHECK(difference(outputs.read(i * bytes, bytes), expected_sum(inputs)) == "");
}

}  // namespace venturi::test::cuda_cases
