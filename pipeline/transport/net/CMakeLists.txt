target_sources(venturi_pipeline PRIVATE interface.cpp shaping.cpp socket.cpp)
