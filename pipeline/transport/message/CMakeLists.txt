target_sources(venturi_pipeline PRIVATE handshake.cpp staging.cpp transport.cpp)
