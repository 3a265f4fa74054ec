target_sources(venturi_pipeline PRIVATE
  device_segment.cpp file_passing.cpp peer_probe.cpp segment.cpp shared_segment.cpp transport.cpp)
