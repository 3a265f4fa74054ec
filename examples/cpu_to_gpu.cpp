// Compresses a column on the CPU, copies only the frame over PCIe, and decompresses it on the GPU.
#include <venturi_codec.h>

#include <cstdio>
#include <cstdlib>
#include <venturi.hpp>

#include "gpu.hpp"

int main() try {
  std::vector<int64_t> timestamps(1 << 20);
  for (size_t i = 0; i < timestamps.size(); ++i)
    timestamps[i] = static_cast<int64_t>(1'700'000'000'000 + 250 * i + i * i % 17);
  const size_t bytes = timestamps.size() * sizeof(int64_t);

  size_t frame_bytes = 0;
  venturi::check(venturiCompressBound(bytes, &frame_bytes));
  std::vector<char> frame(frame_bytes);
  venturi::check(venturiCompressHost(timestamps.data(), bytes, venturiInt64, "auto", frame.data(),
                                     frame.size(), &frame_bytes));
  frame.resize(frame_bytes);

  const DeviceArray<char> device_frame(frame);
  const DeviceArray<int64_t> column(timestamps.size());
  const DeviceArray<venturiFault_t> fault(1);
  venturi::check(venturiDecompress(device_frame.data(), frame_bytes, column.data(), bytes,
                                   fault.data(), nullptr));
  // The call has only enqueued its work. Whether the frame was sound, the GPU says later.
  if (const venturiFault_t found = fault.to_host()[0])
    throw std::runtime_error(venturiGetFaultString(found));

  const bool right = column.to_host() == timestamps;
  std::printf("%s; %zu bytes crossed PCIe as %zu\n", right ? "exact" : "WRONG", bytes, frame_bytes);
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
