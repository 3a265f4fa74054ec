target_sources(venturi_pipeline PRIVATE reassembly.cpp routes.cpp)
if(VENTURI_WITH_UCX)
  target_sources(venturi_pipeline PRIVATE
    backlog.cpp connection.cpp peer.cpp proxy.cpp stripe.cpp transport.cpp worker.cpp)
  target_include_directories(venturi_pipeline SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
else()
  target_sources(venturi_pipeline PRIVATE none.cpp)
endif()
