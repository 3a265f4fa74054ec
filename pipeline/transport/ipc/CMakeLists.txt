target_sources(venturi_pipeline PRIVATE device_segment.cpp peer_probe.cpp segment.cpp shared_segment.cpp transport.cpp)
